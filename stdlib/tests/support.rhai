// Declares a release in the namespace `shop`.
fn app(name) {
    app(name, #{});
}

fn app(name, more) {
    release(merge(#{ name: name, namespace: "shop", chart: "./chart" }, more));
}
