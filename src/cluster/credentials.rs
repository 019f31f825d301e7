//! Turns a kubeconfig's user into credentials that are ready to send.
//!
//! The kube crate would run a plugin three times for each client, and not again when its answer is refused.

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig};
use serde_json::{Value as Json, json};

use super::kubeconfig::User;
use super::{filled, lock, oidc, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::process::Command;
use crate::redact;

/// A pod's token is replaced on disk from time to time.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone)]
pub struct Credentials {
    pub user: AuthInfo,
    pub expiry: Option<Timestamp>,
    /// Asking again would run a program, which may ask the user to sign in.
    pub is_from_plugin: bool,
}

/// The user's credentials as they are now.
pub fn of(source: &User) -> Result<Credentials> {
    /// Two contexts may have one user, and so one refresh token.
    static REFRESHING: Mutex<()> = Mutex::new(());
    let refreshing = lock(&REFRESHING);
    let mut user = source.current()?;
    let Some(mut provider) =
        user.auth_provider.take().filter(|_| user.token.is_none() && user.token_file.is_none())
    else {
        drop(refreshing);
        return obtain(&user);
    };
    if provider.name != "oidc" {
        return Err(Diagnostic::new(format!(
            "Kubernetes' clients no longer have the auth-provider `{}`",
            provider.name
        ))
        .help("use your provider's credential plugin, under `exec`"));
    }
    let secrets = ["refresh-token", "client-secret"].into_iter().filter_map(|key| provider.config.get(key));
    secrets.for_each(|secret| redact::register(secret));
    let due = |settings: &oidc::Settings| oidc::due(settings.get("id-token")?);
    let can_refresh =
        provider.config.contains_key("refresh-token") || !provider.config.contains_key("id-token");
    if can_refresh && due(&provider.config).is_none_or(|due| due <= Timestamp::now()) {
        oidc::refresh(&mut provider.config)?;
        let stored = source.store("auth-provider", json!(provider));
        stored.map_err(|error| error.about("cannot keep the new OIDC tokens for helm"))?;
    }
    user.token = provider.config.get("id-token").map(|token| token.as_str().into());
    // One that is short-lived from the start is used until the server refuses it.
    Ok(Credentials { expiry: due(&provider.config).filter(|due| *due > Timestamp::now()), ..obtain(&user)? })
}

fn obtain(configured: &AuthInfo) -> Result<Credentials> {
    let mut user = AuthInfo { exec: None, ..configured.clone() };
    let fields = json!(user);
    ["/token", "/password", "/client-key-data"]
        .iter()
        .for_each(|field| redact::register(text(&fields, field)));
    let (token_file, plugin) = (user.token_file.take(), configured.exec.as_ref());
    if let Some(file) =
        filled(&token_file).map(std::path::Path::new).filter(|file| user.token.is_none() || file.exists())
    {
        let token =
            std::fs::read_to_string(file).map_err(|error| Diagnostic::io("read the token", file, &error))?;
        redact::register(&token);
        user.token = Some(token.trim().into());
        return Ok(Credentials {
            user,
            expiry: Some(Timestamp::now() + TOKEN_FILE_LIFE),
            is_from_plugin: false,
        });
    }
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    match plugin {
        Some(plugin) if user.token.is_none() && user.username.is_none() && !has_certificate => {
            ask(plugin, user)
        }
        _ => Ok(Credentials { user, expiry: None, is_from_plugin: false }),
    }
}

fn ask(plugin: &ExecConfig, mut user: AuthInfo) -> Result<Credentials> {
    let program =
        filled(&plugin.command).ok_or_else(|| Diagnostic::new("the kubeconfig's `exec` has no `command`"))?;
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let mut command = Command::new(program).args(plugin.args.iter().flatten()).show_stderr();
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command = command.env(name, value);
        }
    }
    let output = command.env("KUBERNETES_EXEC_INFO", request.to_string()).output().map_err(|error| {
        let error = error.note("it is the kubeconfig's credential plugin");
        filled(&plugin.install_hint).into_iter().fold(error, Diagnostic::help)
    })?;
    // What the plugin printed may hold credentials, so no error quotes it.
    let failed = |how: &str| Diagnostic::new(format!("the credential plugin `{program}` {how}"));
    if !output.success() {
        let how = output.code.map_or("was stopped by a signal".into(), |code| format!("exited with {code}"));
        return Err(failed(&how).help("you may have to sign in again"));
    }
    let answer: Json = serde_json::from_slice(&output.stdout)
        .or_else(|_| serde_yaml::from_slice(&output.stdout))
        .map_err(|_| failed("did not print an ExecCredential"))?;
    let [token, certificate, key, expiry] =
        ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"]
            .map(|field| text(&answer, &format!("/status/{field}")));
    if token.is_empty() && (certificate.is_empty() || key.is_empty()) {
        return Err(failed("gave neither a token nor a certificate with its key"));
    }
    if !token.is_empty() {
        redact::register(token);
        user.token = Some(token.into());
    }
    if !certificate.is_empty() {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(Credentials { user, expiry: expiry.parse().ok(), is_from_plugin: true })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn obtained(user: Json) -> Result<Credentials> {
        obtain(&serde_json::from_value(user).unwrap())
    }

    fn token(credentials: &Credentials) -> Json {
        json!(credentials.user)["token"].clone()
    }

    #[test]
    fn a_plugin_gets_its_variables_and_gives_a_token() {
        let script =
            r#"echo "{\"status\": {\"token\": \"$T\", \"expirationTimestamp\": \"2030-01-01T00:00:00Z\"}}""#;
        let plugin =
            json!({"command": "sh", "args": ["-c", script], "env": [{"name": "T", "value": "minted-4e"}]});
        let credentials = obtained(json!({"exec": plugin})).unwrap();
        assert_eq!(token(&credentials), "minted-4e");
        assert_eq!(credentials.expiry.unwrap().to_string(), "2030-01-01T00:00:00Z");
        assert!(credentials.user.exec.is_none());
    }

    #[test]
    fn a_token_in_the_kubeconfig_keeps_the_plugin_from_running() {
        assert_eq!(
            token(&obtained(json!({"token": "fixed", "exec": {"command": "false"}})).unwrap()),
            "fixed"
        );
    }

    #[test]
    fn a_failing_plugin_is_named_but_not_quoted() {
        let plugin = json!({"command": "sh", "args": ["-c", "echo private; exit 4"]});
        let error = obtained(json!({"exec": plugin})).err().unwrap();
        assert_eq!(error.message(), "the credential plugin `sh` exited with 4");
    }

    #[test]
    fn a_token_file_beats_a_token_and_loses_its_last_newline() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "stored-4e\n").unwrap();
        assert_eq!(
            token(&obtained(json!({"token": "other-t0ken", "tokenFile": file.path()})).unwrap()),
            "stored-4e"
        );
    }
}
