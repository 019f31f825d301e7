//! These functions label namespaces before anything is installed in them.

/// Declares a namespace with these labels. Labels that others have set stay.
fn labels(name, wanted) {
    namespace(name, #{ labels: wanted });
}

/// Enforces a Pod Security level in a namespace: "privileged", "baseline" or "restricted".
fn pod_security(name, level) {
    pod_security(name, level, level);
}

/// Enforces one Pod Security level, and sets a stricter level for warnings and audit.
fn pod_security(name, enforce, warn) {
    for level in [enforce, warn] {
        if level !in ["privileged", "baseline", "restricted"] {
            throw `"${level}" is no Pod Security level: they are privileged, baseline and restricted`;
        }
    }
    labels(name, #{
        "pod-security.kubernetes.io/enforce": enforce,
        "pod-security.kubernetes.io/warn": warn,
        "pod-security.kubernetes.io/audit": warn,
    });
}

/// Puts a namespace's pods into a service mesh: "istio", "istio-ambient", "linkerd" or "kuma".
fn mesh(name, kind) {
    namespace(name, switch kind {
        "istio" => #{ labels: #{ "istio-injection": "enabled" } },
        "istio-ambient" => #{ labels: #{ "istio.io/dataplane-mode": "ambient" } },
        "linkerd" => #{ annotations: #{ "linkerd.io/inject": "enabled" } },
        "kuma" => #{ labels: #{ "kuma.io/sidecar-injection": "enabled" } },
        _ => throw `"${kind}" is no known mesh: they are istio, istio-ambient, linkerd and kuma`,
    });
}

/// Labels the namespace of each matching release before it is synced. Use it when the names are not known in advance.
fn label_for(selector, wanted) {
    on("presync", selector, |ctx| ctx.kube.label_namespace(ctx.release.namespace, wanted));
}
