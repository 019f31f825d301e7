fn test_staging_has_one_language() {
    assert_eq(load("deploy.rhai", "staging").order(), ["search-en"]);
    assert_eq(load("deploy.rhai", "production").releases().len(), 3);
}
