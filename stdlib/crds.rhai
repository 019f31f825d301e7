//! These functions install CRDs before a release and upgrade them with it, which Helm does not do.

/// Installs the CRDs of a file, a folder, a URL or an array of those before each matching release is synced.
fn install(selector, source) {
    on("presync", selector, |ctx| ctx.kube.install_crds(source));
}

/// Installs the CRDs in each matching release's own chart before it is synced, and upgrades them with it.
fn from_chart(selector) {
    transform(selector, |r| merge(r, #{ crds: "upgrade" }));
}

/// Leaves out the `crds` folder of each matching release's chart, for CRDs that something else manages.
fn skip(selector) {
    transform(selector, |r| merge(r, #{ crds: "skip" }));
}
