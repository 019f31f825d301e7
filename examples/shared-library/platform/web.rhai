//! Web applications, as the platform runs them.

import "std/namespaces" as namespaces;
import "std/policies" as policies;

/// Declares a team's namespace and the rules that hold in it, and the environments that every team has.
fn team(name) {
    environments(["staging", "production"]);
    namespaces::pod_security(name, "baseline", "restricted");
    namespaces::label_for(`namespace=${name}`, #{ "example.com/team": name });
    policies::no_latest_tag(`namespace=${name}`);
    if env.name == "production" {
        policies::protect(`namespace=${name}`);
    }
}

/// Declares an application. `app` has `name`, `team` and `image`, and may have `needs` and `values`.
fn app(app) {
    let text = #{ type: "string" };
    let app = validate(app, #{
        required: ["name", "team", "image"],
        additionalProperties: false,
        properties: #{ name: text, team: text, image: text, needs: #{ default: [] }, values: #{ default: #{} } },
    });
    release(#{
        name: app.name,
        namespace: app.team,
        chart: module_path("charts/web"),
        needs: app.needs,
        values: [
            #{ image: app.image, replicas: if env.name == "production" { 3 } else { 1 } },
            app.values,
        ],
    });
}
