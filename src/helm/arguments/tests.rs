use super::*;
use crate::helm::{Values, fixture};

const HELM_3: Version = Version { major: 3, minor: 19 };
const HELM_4: Version = Version { major: 4, minor: 2 };

/// `keys` and `defaults` are the insides of YAML flow maps.
fn with<T>(
    version: Version,
    keys: &str,
    defaults: &str,
    flags: &Flags,
    build: impl Fn(Settings, &Target) -> T,
) -> T {
    let text = format!("helmDefaults: {{{defaults}}}\nreleases: [{{name: web, chart: ./web, {keys}}}]");
    let release = &fixture::releases(Path::new("/project"), &text)[0];
    let target = Target { release, chart: Path::new("/web"), values: &Values::default(), skip_crds: false };
    build(Settings { release, flags, version }, &target)
}

/// What an upgrade has beyond the plain one.
fn added(version: Version, keys: &str, defaults: &str, flags: &Flags) -> String {
    let upgrade = |settings: Settings, target: &Target| settings.upgrade(target, None).shown();
    let plain = with(version, "", "", &Flags::default(), upgrade);
    let mut words = with(version, keys, defaults, flags, upgrade);
    words.retain(|word| !plain.contains(word));
    words.join(" ")
}

#[test]
fn a_plain_upgrade_has_helmfiles_defaults() {
    let words =
        with(HELM_4, "", "", &Flags::default(), |settings, target| settings.upgrade(target, None).shown());
    let expected = "upgrade --install web /web --create-namespace --reset-values --history-max=10";
    assert_eq!(words.join(" "), expected);
}

#[test]
fn each_setting_has_its_flag_on_both_versions() {
    let same = |keys, flags| (keys, flags, flags);
    let cases = [
        same("namespace: shop, kubeContext: a/b", "--kube-context=a/b --namespace=shop"),
        same("wait: true, waitForJobs: true, timeout: 60", "--wait --wait-for-jobs --timeout=60s"),
        same("cleanupOnFail: true, historyMax: 0", "--cleanup-on-fail --history-max=0"),
        same(
            "disableOpenAPIValidation: true, takeOwnership: true",
            "--disable-openapi-validation --take-ownership",
        ),
        same("reuseValues: true, description: --x", "--description=--x --reuse-values"),
        same("enableDNS: true, skipSchemaValidation: true", "--enable-dns --skip-schema-validation"),
        same(
            "syncReleaseLabels: true, labels: {owner: a, b: c}",
            "--labels=b=c --labels=chart=web --labels=namespace=",
        ),
        same(
            "trackMode: kubedog, trackTimeout: 90, kubedogQPS: 5",
            "--wait --wait-for-jobs --timeout=90s --qps=5",
        ),
        ("atomic: true", "--atomic", "--rollback-on-failure"),
        ("force: true", "--force", "--force-replace --server-side=false"),
        ("wait: true, trackMode: helm-legacy", "--wait", "--wait=legacy"),
    ];
    for (keys, on_3, on_4) in cases {
        assert_eq!(added(HELM_3, keys, "", &Flags::default()), on_3);
        assert_eq!(added(HELM_4, keys, "", &Flags::default()), on_4);
    }
    assert_eq!(
        added(HELM_4, "forceConflicts: true", "", &Flags::default()),
        "--force-conflicts --server-side=true"
    );
}

#[test]
fn a_release_overrides_the_defaults_and_the_command_line_both() {
    let (keys, defaults) = ("wait: false, timeout: 5", "wait: true, timeout: 9, skipCRDs: true");
    assert_eq!(added(HELM_4, keys, defaults, &Flags::default()), "--timeout=5s --skip-crds");
    let flags = Flags { wait: true, timeout: Some(7), ..Flags::default() };
    assert_eq!(added(HELM_4, keys, defaults, &flags), "--wait --timeout=7s --skip-crds");
}

#[test]
fn extra_arguments_are_split_and_do_not_reach_the_reading_of_a_record() {
    let defaults = "args: ['--set a=b', --kube-as-user, me, stray], syncArgs: [--no-hooks]";
    assert_eq!(added(HELM_4, "", defaults, &Flags::default()), "--no-hooks --set a=b");
    let record = with(HELM_4, "", defaults, &Flags::default(), |settings, _| settings.record(None).shown());
    assert!(record.join(" ").ends_with("--output=json") && !record.contains(&"--set".into()), "{record:?}");
}

#[test]
fn uninstalling_waits_only_when_asked() {
    let words = |keys, force| {
        with(HELM_3, keys, "deleteTimeout: 30", &Flags::default(), |settings, _| {
            settings.uninstall(force, false).shown().join(" ")
        })
    };
    assert_eq!(words("cascade: orphan", false), "uninstall web --cascade=orphan");
    assert_eq!(words("deleteWait: true", false), "uninstall web --wait --timeout=30s");
    assert_eq!(words("deleteWait: false", true), "uninstall web --wait --timeout=30s");
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let cases = [
        (HELM_4, "force: true, forceConflicts: true", "`force` and `forceConflicts` contradict each other"),
        (HELM_4, "force: true, serverSide: true", "`force` and `serverSide` contradict each other"),
        (HELM_4, "recreatePods: true", "`recreatePods` needs Helm 3, and this is Helm 4.2"),
        (HELM_3, "serverSide: auto", "`serverSide` needs Helm 4, and this is Helm 3.19"),
        (HELM_3, "adopt: [secret/a]", "`adopt` is not supported"),
        (HELM_3, "trackMode: kubedog, skipKinds: [Job]", "`skipKinds` is not supported"),
        (HELM_3, "unitTests: [../tests]", "a path in `unitTests` must stay inside the chart"),
        (HELM_3, "cascade: all", "`cascade` must be one of background, foreground, orphan, but is `all`"),
    ];
    for (version, keys, expected) in cases {
        let problems = with(version, keys, "", &Flags::default(), |settings, _| settings.problems());
        assert_eq!(problems.iter().map(|problem| problem.message()).collect::<Vec<_>>(), [expected]);
    }
}
