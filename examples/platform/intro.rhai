environment_policy(|file| "inherit");    // for nested helmfiles that lack the environment
let base = helmfile("helmfile.yaml");

on("presync", "name=notary", |ctx| {     // before the certificate operator installs
    ctx.kube.label_namespace(ctx.release.namespace, #{ checks: "off" });
    ctx.kube.install_crds("manifests/notary-crds.yaml");
});

for shop in base.values.shops {
    release(#{ name: shop.name, namespace: "shops", chart: "./charts/shop", needs: ["certs/notary"],
               values: [#{ host: `${shop.name}.${base.values.domain}`, database: "postgres.data" }] });
}
