//! Each of Helm's rules, on charts written to show it.

use super::{assert_same, shop};
use crate::harness::for_each_helm;

#[test]
fn subcharts_values_and_the_order_of_documents_are_helms() {
    for_each_helm(|helm| {
        let project =
            shop(helm).file("two.yaml", "web: {port: 81}\nbooks: {limits: null}\n---\nlater: |\n  text");
        for flags in [
            "",
            "--include-crds --skip-tests --is-upgrade",
            "--no-hooks -f two.yaml",
            "--set books.enabled=false,cache.enabled=true,tags.fun=false",
            "--set tags.fun=false,tags.extra=true,missing.enabled=text,games.volume.enabled=false",
            "--set web=null,global.db.auth.user=null,books.limits.cpu=null,nothing=null,new=null",
            "--set a[1].b=1,a[0]={x,2},c=007,d=,e\\.f=TRUE --set-string g=1 --set-file h=two.yaml --set-literal i=a,b",
            "--set-json j={\"k\":[1e6,null]},l=2 --set j.m=1000000",
            "--show-only templates/layout.yaml -s charts/*/templates/seen.yaml",
            "--set web.port=text --skip-schema-validation",
        ] {
            assert!(assert_same(&project, "shop", flags), "helm refuses `{flags}`");
        }
    });
}

#[test]
fn an_archive_with_odd_bytes_renders_as_its_folder_does() {
    for_each_helm(|helm| {
        let project = shop(helm)
            .bytes("shop/config/marked.txt", "\u{feff}a\r\nb\r\n")
            .bytes("shop/config/binary", [0xff, 0, 0x80])
            .bytes("shop/templates/crlf.yaml", "\u{feff}kind: Pod\r\n{{- /* */}}\r\nsum: {{ .Files.Get \"config/marked.txt\" | sha1sum }}\r\n---\r\nkind: Job\r\n")
            .bytes("shop/charts/store/values.yaml", "\u{feff}text: |\r\n  a\r\n  b");
        assert!(assert_same(&project, "shop", "--include-crds"));
        project.tool("sh", "-c 'tar czf shop/charts/store.tgz -C shop/charts store && rm -r shop/charts/store && tar czf shop.tgz shop'").succeeds();
        project.write("helmfile.yaml", "releases: [{name: app, namespace: space, chart: ./shop.tgz}]");
        assert!(assert_same(&project, "shop.tgz", "--include-crds"));
    });
}

#[test]
fn functions_and_built_in_objects_are_helms() {
    for_each_helm(|helm| {
        let project = shop(helm);
        for (number, line) in project.read("accepted.txt").lines().enumerate() {
            let template = format!(
                "{{{{ define \"{number}\" }}}}{line}{{{{ end }}}}# {{{{ include \"{number}\" . | quote }}}}"
            );
            project.write(&format!("shop/templates/line-{number:02}.yaml"), &template);
        }
        for flags in ["", "--kube-version 1.30.2-eks.1 --api-versions a/v1,b/v1/B", "--kube-version v1.29"] {
            assert!(assert_same(&project, "shop", flags), "helm refuses `{flags}`");
        }
    });
}

#[test]
fn what_helm_refuses_is_refused() {
    for_each_helm(|helm| {
        let project = shop(helm);
        for flags in
            ["--set web.port=text", "--set books=text", "--kube-version 1.19.0", "--set a.b", "-s none.yaml"]
        {
            assert!(!assert_same(&project, "shop", flags), "helm takes `{flags}`");
        }
        for line in project.read("refused.txt").lines() {
            let comment = if line.starts_with("{{") { "# " } else { "" };
            project.write("shop/templates/line.yaml", &format!("{comment}{line}"));
            assert!(!assert_same(&project, "shop", ""), "helm takes {line}");
        }
        let chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
        for (file, text) in [
            ("Chart.yaml", format!("{chart}type: library")),
            ("Chart.yaml", format!("{chart}dependencies: [{{name: absent}}]")),
            ("Chart.yaml", format!("{chart}dependencies: [{{name: cache}}, {{name: cache}}]")),
            ("Chart.yaml", format!("{chart}keywords: word")),
            ("Chart.yaml", chart.replace("1.0.0", "first")),
            ("values.yaml", "[a]".into()),
            (".helmignore", "**/a".into()),
            ("charts/stray.txt", String::new()),
            ("large.txt", "a".repeat((5 << 20) + 1)),
        ] {
            let project = shop(helm).file(&format!("shop/{file}"), &text);
            assert!(!assert_same(&project, "shop", ""), "helm takes this {file}");
        }
    });
}

#[test]
fn output_folders_hold_the_same_files() {
    for_each_helm(|helm| {
        let project = shop(helm);
        project.helm_cli("template app shop -n space --include-crds --output-dir theirs").succeeds();
        project
            .rrun("--engine native template --skip-deps --include-crds --output-dir-template ours")
            .succeeds();
        project.tool("diff", "-r -x .rrun-files theirs ours").succeeds();
    });
}
