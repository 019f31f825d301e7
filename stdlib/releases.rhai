//! These functions generate many releases from a few lines.

/// Gives every release these keys where it has none of its own. Labels are merged, and `values` go below its own.
fn defaults(settings) {
    defaults("", settings);
}

/// Does the same for matching releases only.
fn defaults(selector, settings) {
    // Every release has these by the time that a transform sees it.
    for key in ["name", "chart", "installed"] {
        if key in settings {
            throw `"${key}" can have no default; give it to each release, or set it in a transform`;
        }
    }
    transform(selector, |r| {
        // A release that has no namespace, version or needs shows them as empty.
        let own = r.filter(|key, value| value != "" && value != []);
        let merged = merge(settings, own);
        merged.values = (settings.values ?? []) + r.values;
        merged
    });
}

/// Declares a release for each combination of `axes`, such as `#{ region: ["eu", "us"], tier: ["web", "api"] }`.
/// `make` gets one combination as a map, and returns the release, or `()` to leave that one out.
fn matrix(axes, make) {
    for combination in combinations(axes) {
        let spec = make.call(combination);
        if spec != () {
            release(spec);
        }
    }
}

/// Returns every combination of `axes`, as an array of maps.
/// Phases: any
fn combinations(axes) {
    let all = [#{}];
    for axis in axes.keys() {
        if type_of(axes[axis]) != "array" {
            throw `the axis "${axis}" must be an array`;
        }
        let longer = [];
        for combination in all {
            for value in axes[axis] {
                combination[axis] = value;
                longer.push(combination);
            }
        }
        all = longer;
    }
    all
}

/// Declares a release for each folder that matches `pattern` ("apps/*"), or holds a file that does ("apps/*/values.yaml").
/// `make` gets the folder's `name`, its `path` and that `file`, and returns the release or `()`. The name defaults to the
/// folder's.
fn each_folder(pattern, make) {
    let seen = [];
    // For folders, any file in each will do.
    let of_folders = pattern.ends_with("/") || pattern.ends_with("*");
    for file in glob(if of_folders { `${pattern}/*` } else { pattern }) {
        let parts = file.split_rev("/", 2);
        if parts.len() < 2 || parts[1] in seen {
            continue;
        }
        seen.push(parts[1]);
        let name = parts[1].split("/")[-1];
        // Without the dot, a chart's path would be read as REPOSITORY/CHART.
        let path = if file.starts_with("/") { parts[1] } else { `./${parts[1]}` };
        let spec = make.call(#{ name: name, path: path, file: if of_folders { () } else { file } });
        if spec != () {
            release(merge(#{ name: name }, spec));
        }
    }
}

/// Gives each matching release that is declared so far a companion, `<name>-<suffix>`, which needs it and shares its
/// namespace, context, `installed` and `condition`. `make` gets the release, and returns the rest or `()`.
fn companion(selector, suffix, make) {
    for app in releases(selector) {
        let spec = make.call(app);
        if spec == () {
            continue;
        }
        let shared = #{
            name: `${app.name}-${suffix}`,
            namespace: app.namespace,
            kubeContext: app.kubeContext,
            installed: app.installed,
            condition: app.condition ?? (),
        };
        spec.needs = [id(app)] + (spec.needs ?? []);
        release(merge(shared, spec));
    }
}

/// Returns a release's full name, as it is written in `needs`.
/// Phases: any
fn id(r) {
    if r.kubeContext != "" {
        `${r.kubeContext}/${r.namespace}/${r.name}`
    } else if r.namespace != "" {
        `${r.namespace}/${r.name}`
    } else {
        r.name
    }
}
