import "../web" as web;

fn shop(environment, more) {
    load(|| {
        web::team("shop");
        web::app(merge(#{ name: "shop", team: "shop", image: "example.com/shop:1.0" }, more));
    }, environment)
}

fn test_production_has_more_replicas_unless_the_team_says_otherwise() {
    assert_eq(shop("staging", #{}).values("shop").replicas, 1);
    assert_eq(shop("production", #{}).values("shop").replicas, 3);
    assert_eq(shop("production", #{ values: #{ replicas: 9 } }).values("shop").replicas, 9);
}

fn test_an_application_needs_an_image() {
    assert_fails(|| load(|| web::app(#{ name: "shop", team: "shop" })), "needs the key `image`");
}
