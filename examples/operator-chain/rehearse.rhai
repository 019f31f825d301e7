// The sandbox runs no operator, so a task plays its part. On a real cluster, helmfile.yaml is all it takes.
//
//     rrun rehearse.rhai --sandbox

helmfile("helmfile.yaml");

// Nothing needs this task: `constraints` waits for the kind alone.
task(#{ name: "operator", needs: ["gate/templates"] }, |ctx| {
    ctx.kube.wait_for("templates.gate.example.com", "required-label");
    sleep(2);
    ctx.kube.install_crds("generated-crd.yaml");
});
