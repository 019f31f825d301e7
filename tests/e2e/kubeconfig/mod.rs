//! Whatever kubeconfig takes helm to a cluster takes `ctx.kube` there too.

mod proxy;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::harness::{HttpServer, Project, Response, Supervisor, for_each_helm, tools};

/// It stands in a folder, from which the relative paths of a kubeconfig mean other files.
const SCRIPT: &str = r#"
    on("presync", |ctx| ctx.kube.apply(#{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "hook" },
                                          data: #{ text: env_var("WORD") } }));
    release(#{ name: "a", namespace: "$NS", chart: "../charts/note", values: [#{ text: env_var("WORD") }] });
"#;

/// The parts of a kubeconfig that works.
struct Access {
    cluster: Value,
    token: String,
}

impl Access {
    fn of(project: &Project) -> Self {
        let text = std::fs::read_to_string(project.home().join("kubeconfig")).unwrap();
        let config: Value = serde_json::from_str(&text).unwrap();
        let token = config["users"][0]["user"]["token"].as_str().unwrap().into();
        Self { cluster: config["clusters"][0]["cluster"].clone(), token }
    }

    fn with_user(&self, user: Value) -> String {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": self.cluster}],
            "users": [{"name": "u", "user": user}],
        })
        .to_string()
    }

    fn with_token(&self) -> String {
        self.with_user(json!({"token": self.token}))
    }

    /// Gives the server a name that only the proxy knows, and returns the proxy's URL without a scheme.
    fn hide_behind_proxy(&mut self) -> String {
        let address =
            self.cluster["server"].as_str().unwrap().trim_start_matches("https://").parse().unwrap();
        self.cluster["server"] = "https://api.rrun.test".into();
        self.cluster["tls-server-name"] = "localhost".into();
        proxy::start(address)
    }
}

/// Deploys with `variables` set, and looks at the result through the project's own kubeconfig.
#[track_caller]
fn assert_deploys(project: &Project, variables: &str, word: &str) {
    project.write("app/deploy.rhai", SCRIPT);
    let rrun = crate::harness::RRUN;
    project.tool("env", &format!("WORD={word} {variables} '{rrun}' app/deploy.rhai sync")).succeeds();
    assert_eq!([project.note("hook"), project.note("a")], [word, word]);
}

fn plugin(command: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
                    "command": command, "args": ["get token"], "provideClusterInfo": true,
                    "env": [{"name": "ROLE", "value": "admin"}]}})
}

/// A plugin that answers only if it is called as [`plugin`] says.
fn plugin_script(status: Value) -> String {
    let answer =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!(
        "#!/bin/sh\ncase \"$1 $ROLE $KUBERNETES_EXEC_INFO\" in 'get token admin '*https://127.0.0.1*) ;; *) exit 9 ;; esac\n\
         printf %s '{answer}'\n"
    )
}

#[test]
fn an_exec_plugin_beside_the_kubeconfig_signs_in() {
    for_each_helm(|helm| {
        let project = Project::new().helm(helm).cluster();
        let access = Access::of(&project);
        let project = project
            .executable("kube/sign-in", &plugin_script(json!({"token": access.token})))
            .file("kube/config", &access.with_user(plugin("./sign-in")));
        assert_deploys(&project, "KUBECONFIG=kube/config", "plugin");
    });
}

#[test]
fn a_failing_plugin_stops_the_run_with_its_own_words() {
    let project = Project::new().cluster();
    let config = Access::of(&project).with_user(plugin("./sign-in"));
    let project = project
        .executable("sign-in", "#!/bin/sh\necho 'your session has expired' >&2\nexit 3\n")
        .file("config", &config)
        .file("app/deploy.rhai", SCRIPT);
    let run = project.rrun("app/deploy.rhai --kubeconfig config sync");
    run.fails().stderr_has("your session has expired").stderr_has("sign-in` exited with 3");
}

#[test]
fn several_files_are_merged_and_the_first_to_define_a_thing_wins() {
    let project = Project::new().cluster();
    let access = Access::of(&project);
    let authority = BASE64_STANDARD.decode(access.cluster["certificate-authority-data"].as_str().unwrap());
    let cluster = json!({"server": access.cluster["server"], "certificate-authority": "ca.pem"});
    let project = project
        .file("one/config", "current-context: c\nusers: [{name: u, user: {tokenFile: token}}]")
        .file("one/token", &access.token)
        .file("two/config", &json!({"clusters": [{"name": "c", "cluster": cluster}]}).to_string())
        .bytes("two/ca.pem", authority.unwrap())
        .file("empty", "")
        .file(
            "last",
            &access.with_user(json!({"token": "stale"})).replace("context\":\"c", "context\":\"gone"),
        );
    assert_deploys(&project, "KUBECONFIG=missing:one/config:empty::two/config:last", "merged");
}

#[test]
fn a_kubeconfig_saved_by_powershell_is_read() {
    let project = Project::new().cluster();
    let yaml =
        serde_yaml::to_string(&serde_json::from_str::<Value>(&Access::of(&project).with_token()).unwrap());
    let text = format!("\u{feff}{}", yaml.unwrap().replace('\n', "\r\n"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = project.bytes("utf16", utf16).bytes("bom", text);
    assert_deploys(&project, "KUBECONFIG=utf16", "wide");
    assert_deploys(&project, "KUBECONFIG=bom", "marked");
}

#[test]
fn a_proxy_is_taken_from_the_kubeconfig_or_the_environment() {
    let project = Project::new().cluster();
    let mut access = Access::of(&project);
    let proxy = access.hide_behind_proxy();
    project.write("config", &access.with_token());
    assert_deploys(&project, &format!("KUBECONFIG=config HTTPS_PROXY=http://{proxy}"), "variable");
    for scheme in ["http", "socks5"] {
        access.cluster["proxy-url"] = format!("{scheme}://{proxy}").into();
        project.write("config", &access.with_token());
        assert_deploys(&project, "KUBECONFIG=config", scheme);
    }
}

/// The shared control planes take only their own token. This one runs `setup`, with the API server's arguments.
fn with_own_plane(project: Project, setup: &str) -> (Project, Supervisor) {
    let [folder, program] =
        [project.path(""), tools().join("bin/kube-apiserver")].map(|path| path.display().to_string());
    let project = project.executable(
        "tools/kube-apiserver",
        &format!("#!/bin/sh\nPROJECT='{folder}'\n{setup}\nexec '{program}' \"$@\"\n"),
    );
    let tools = std::env::join_paths([project.path("tools"), tools()]).unwrap();
    let plane = Supervisor::start_with(&project.temp_dir().join("plane"), &[], &tools).unwrap();
    (project.kubeconfig(&plane.kubeconfig), plane)
}

/// An authority, and an administrator's certificate and key from it, as PEM.
fn client_identity() -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (mut client, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    client.distinguished_name.push(DnType::CommonName, "deployer");
    client.distinguished_name.push(DnType::OrganizationName, "system:masters");
    [authority.pem(), client.signed_by(&key, &authority).unwrap().pem(), key.serialize_pem()]
}

#[test]
fn a_client_certificate_comes_from_files_inline_data_or_a_plugin() {
    let [authority, certificate, key] = client_identity();
    let project =
        Project::new().file("ca.pem", &authority).file("kube/me.crt", &certificate).file("kube/me.key", &key);
    let (project, _plane) = with_own_plane(project, r#"set -- --client-ca-file="$PROJECT/ca.pem" "$@""#);
    let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
    let project = project.executable("kube/sign-in", &plugin_script(status));

    let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
    for (word, user) in [
        ("files", json!({"client-certificate": "me.crt", "client-key": "me.key"})),
        ("inline", json!({"client-certificate-data": certificate, "client-key-data": key})),
        ("plugin", plugin("./sign-in")),
    ] {
        project.write("kube/config", &Access::of(&project).with_user(user));
        assert_deploys(&project, "KUBECONFIG=kube/config", word);
    }
}

#[test]
fn a_rotated_refresh_token_goes_back_into_the_kubeconfig() {
    let project = Project::new();
    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 4102444800}"#);
    let id_token = format!("e30.{claims}.x");
    project.write("tokens.csv", &format!("{id_token},deployer,1,system:masters\n"));
    // The API server takes the provider's token as one of its static ones.
    let adding = r#"for word; do case $word in --token-auth-file=*) cat "$PROJECT/tokens.csv" >>"${word#*=}" ;; esac; done"#;
    let (project, _plane) = with_own_plane(project, adding);

    let provider = HttpServer::new(move |request| match request.path.as_str() {
        "/token"
            if request.body.contains("refresh_token=first-4e") && request.body.contains("client_id=c") =>
        {
            Response::ok(json!({"id_token": id_token, "refresh_token": "second-4e"}).to_string())
        }
        "/token" => Response::new(400, r#"{"error": "invalid_client"}"#),
        _ => Response::ok(
            json!({"token_endpoint": format!("http://{}/token", request.headers["host"])}).to_string(),
        ),
    });
    let settings = json!({"idp-issuer-url": provider.url(), "client-id": "c", "refresh-token": "first-4e"});
    project.write(
        "config",
        &Access::of(&project).with_user(json!({"auth-provider": {"name": "oidc", "config": settings}})),
    );
    assert_deploys(&project, "KUBECONFIG=config", "refreshed");
    assert!(project.read("config").contains("refresh-token: second-4e"));
    assert_eq!(provider.requests().len(), 3);
}

#[test]
fn a_client_certificate_that_expires_in_mid_run_is_read_again() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let project = Project::new().file("ca.pem", &authority.pem());
    let (project, _plane) = with_own_plane(project, r#"set -- --client-ca-file="$PROJECT/ca.pem" "$@""#);

    let (mut client, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    client.distinguished_name.push(DnType::OrganizationName, "system:masters");
    project.write("renewed.crt", &client.signed_by(&key, &authority).unwrap().pem());
    client.not_after = (std::time::SystemTime::now() + std::time::Duration::from_secs(8)).into();
    project.write("me.crt", &client.signed_by(&key, &authority).unwrap().pem());
    project.write("me.key", &key.serialize_pem());
    project.write(
        "config",
        &Access::of(&project).with_user(json!({"client-certificate": "me.crt", "client-key": "me.key"})),
    );
    let script = r#"
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note" });
        on("presync", |ctx| { ctx.exec(["cp", "renewed.crt", "me.crt"]); sleep(9); });
    "#;
    project.script(script, "sync --kubeconfig config").succeeds();
}
