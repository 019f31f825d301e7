//! These policies stop a run before its first write.

/// Refuses a container whose image has the tag `latest`, or no tag and no digest.
fn no_latest_tag() {
    no_latest_tag("");
}

/// Does the same for matching releases only.
fn no_latest_tag(selector) {
    policy(selector, |object| {
        for container in containers(object) {
            let image = if type_of(container.image) == "string" { container.image } else { "" };
            // A colon before the last slash is a registry's port.
            let name = image.split("/")[-1];
            if image != "" && "@" !in name && (":" !in name || name.ends_with(":latest")) {
                return `the container ${container.name ?? ""} has the image ${image}, which names no fixed version`;
            }
        }
    });
}

/// Refuses an object that lacks one of these labels.
fn required_labels(names) {
    required_labels("", names);
}

/// Does the same for matching releases only.
fn required_labels(selector, names) {
    policy(selector, |object| {
        let labels = object.metadata?.labels ?? #{};
        for name in names {
            if (labels[name] ?? "") == "" {
                return `it lacks the label ${name}`;
            }
        }
    });
}

/// Refuses to uninstall matching releases, by `destroy` or by `installed: false`, before anything else is removed.
/// The protection is recorded with each release, so `--prune` refuses too once the project has dropped or renamed it.
fn protect(selector) {
    prevent_pruning(selector);
    // `prepare` comes before every write, but `destroy --skip-charts` leaves it out.
    on(["prepare", "preuninstall"], selector, |ctx| {
        let deploys = ctx.command in ["apply", "sync"];
        if ctx.command == "destroy" || ctx.event == "preuninstall" || (deploys && !ctx.release.installed) {
            throw `the release ${ctx.release.name} is protected, and may not be uninstalled`;
        }
    });
}

/// Restricts environments to their contexts: `#{ production: ["prod-eu", "prod-us"] }`. In an environment that is listed,
/// a release must name one of them, and nothing may go to another. In any other environment, nothing may go to one of
/// them, even if it is the current context. This applies to releases, manifest sets, tasks, namespaces and hooks.
fn allowed_contexts(contexts) {
    for name in contexts.keys() {
        if type_of(contexts[name]) != "array" {
            throw `the contexts of "${name}" must be an array`;
        }
    }
    restrict_contexts(contexts);
}

/// Returns the containers of a Pod, or of any object that has a Pod template, including init containers.
/// Phases: any
fn containers(object) {
    let pod = object;
    for key in ["spec", "jobTemplate", "spec", "template", "spec"] {
        // A custom resource may keep anything under these keys.
        if type_of(pod[key]) == "map" {
            pod = pod[key];
        }
    }
    let all = [];
    for list in [pod.initContainers, pod.containers] {
        if type_of(list) == "array" {
            all += list.filter(|container| type_of(container) == "map");
        }
    }
    all
}
