//! What happens to a nested helmfile that lacks the chosen environment. A script has one such policy, which comes
//! before `helmfile`.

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
    environment_policy(|file| {
        let others = names[file.environment] ?? [];
        if type_of(others) == "string" {
            others = [others];
        }
        for other in others {
            if other in file.declared {
                return #{ environment: other };
            }
        }
        if file.declared.is_empty() { "inherit" } else { "fail" }
    });
}

/// Lets environments extend others: `#{ canary: "production" }`. A file that lacks `canary` loads as the nearest
/// environment that it does declare, with its parent's values on top. Other files are treated as by `map_names`.
fn extend(parents) {
    environment_policy(|file| {
        for ancestor in ancestors(parents, file.environment) {
            if ancestor in file.declared {
                return #{ environment: ancestor, values: file.parent_values };
            }
        }
        if file.declared.is_empty() { "inherit" } else { "fail" }
    });
}

/// Declares environments of plain values, as `environments` does, and returns the chosen one's. One with
/// `extends: "NAME"` starts from that one's values. A `kubeContext` is taken as such, and is not passed on.
fn declare(definitions) {
    let parents = #{};
    for name in definitions.keys() {
        parents[name] = definitions[name].extends;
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
        declared[name] = #{ values: [merged], kubeContext: definitions[name].kubeContext };
    }
    environments(declared)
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
