//! These functions decide what happens to a nested helmfile that lacks the chosen environment. A script can have one
//! such policy, and must declare it before it calls `helmfile`.

/// A file that lacks the environment gets its parent's values and context.
fn inherit_always() {
    environment_policy(|file| "inherit");
}

/// A file that declares no environments at all inherits. One that declares others, but not this one, is an error.
fn inherit_when_undeclared() {
    environment_policy(|file| if file.declared.is_empty() { "inherit" } else { "fail" });
}

/// A file that lacks the environment is an error, where Helmfile would leave it out.
fn strict() {
    environment_policy(|file| "fail");
}

/// Loads files that call an environment by another name: `#{ production: "prod" }`, or `["prod", "live"]` for
/// several. A file with none of the names is an error, unless it declares no environments, and so inherits.
fn map_names(names) {
    let others = names[env.name] ?? [];
    first_declared(if type_of(others) == "string" { [others] } else { others }, false);
}

/// Lets environments extend others: `#{ canary: "production" }`. A file that lacks `canary` loads as the nearest
/// environment that it does declare, with its parent's values on top. Other files are treated as by `map_names`.
fn extend(parents) {
    first_declared(ancestors(parents, env.name), true);
}

/// Declares environments of plain values, as `environments` does, and returns the chosen one's. One with
/// `extends: "NAME"` starts from that one's values. The key `kubeContext` sets the environment's context, and is not
/// inherited.
fn declare(definitions) {
    let parents = #{};
    for name in definitions.keys() {
        parents[name] = definitions[name].extends ?? ();
    }
    let declared = #{};
    for name in definitions.keys() {
        let merged = definitions[name];
        for ancestor in ancestors(parents, name) {
            if ancestor !in definitions {
                throw `the environment "${name}" extends "${ancestor}", which is not declared`;
            }
            merged = merge(definitions[ancestor], merged);
        }
        merged.remove("extends");
        merged.remove("kubeContext");
        declared[name] = #{ values: [merged], kubeContext: definitions[name].kubeContext ?? () };
    }
    environments(declared)
}

// Every file is asked about, since one below a renamed file would get that name even if it declares the chosen one.
private fn first_declared(others, pass_values) {
    environment_policy(#{ all: true }, |file| {
        for name in [env.name] + others {
            if name !in file.declared {
                continue;
            }
            if name == file.environment {
                return "own";
            }
            let values = if pass_values && name != env.name { file.parent_values } else { #{} };
            return #{ environment: name, values: values };
        }
        if file.declared.is_empty() { "inherit" } else if file.environment == "default" { "own" } else { "fail" }
    });
}

// Nearest first.
private fn ancestors(parents, name) {
    let chain = [name];
    while parents[chain[-1]] != () {
        let parent = parents[chain[-1]];
        if parent in chain {
            throw `the environment "${parent}" extends itself`;
        }
        chain.push(parent);
    }
    chain.extract(1)
}
