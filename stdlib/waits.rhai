//! These functions wait for what `wait: true` does not cover. Objects are in the release's namespace, and the timeout is the
//! release's, or 5 minutes.

/// After each matching release is synced, waits until an object has a condition such as "Ready", or until a
/// function of it is true. Whatever needs the release waits too.
fn after(selector, kind, name, condition) {
    on("postsync", selector, |ctx| {
        if ctx.error == () {
            ctx.kube.wait_for(kind, name, condition);
        }
    });
}

/// Does the same before each matching release is synced. Use it for an object that comes from outside the project.
fn before(selector, kind, name, condition) {
    on("presync", selector, |ctx| ctx.kube.wait_for(kind, name, condition));
}

/// Waits until every replica of a Deployment is up to date and available, and the old ones are gone.
/// Phases: as ctx.kube.wait_for
fn rollout(ctx, name) {
    ctx.kube.wait_for("deployment", name, |deployment| {
        let wanted = deployment.spec.replicas ?? 1;
        let status = deployment.status ?? #{};
        status.observedGeneration == deployment.metadata.generation
            && [status.replicas, status.updatedReplicas, status.availableReplicas].all(|n| (n ?? 0) == wanted)
    })
}

/// Waits until a Job is complete. One that fails is an error at once.
/// Phases: as ctx.kube.wait_for
fn job(ctx, name) {
    let ended = ctx.kube.wait_for("job", name, |seen| holds(seen, "Complete") || holds(seen, "Failed"));
    if holds(ended, "Failed") {
        throw `the job ${name} has failed`;
    }
    ended
}

/// Waits until a CRD, such as "certificates.cert-manager.io", is Established.
/// Phases: as ctx.kube.wait_for
fn crd(ctx, name) {
    ctx.kube.wait_for("customresourcedefinition", name, "Established")
}

/// Waits until a Service of the type LoadBalancer has an address, and returns its IP or host name.
/// Phases: as ctx.kube.wait_for
fn address(ctx, name) {
    let service = ctx.kube.wait_for("service", name, |seen| first_address(seen) != ());
    first_address(service)
}

private fn holds(object, wanted) {
    (object?.status?.conditions ?? []).some(|condition| condition.type == wanted && condition.status == "True")
}

private fn first_address(service) {
    let first = (service?.status?.loadBalancer?.ingress ?? []).get(0);
    first?.ip ?? first?.hostname
}
