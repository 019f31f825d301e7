// What it takes to run one shop.

fn declare(shop, domain) {
    release(#{
        name: shop.name,
        namespace: "shops",
        chart: "./charts/shop",
        labels: #{ tier: "apps" },
        needs: ["certs/notary", "database"],
        values: [
            #{ host: `${shop.name}.${domain}`, replicas: shop.replicas ?? 1 },
            // Called when the shop's turn comes, after the task has run.
            |ctx| #{ database: ctx.outputs.database.address },
        ],
    });
}
