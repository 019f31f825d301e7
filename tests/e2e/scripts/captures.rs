//! What a function keeps of the variables around it.

use crate::harness::Project;

/// The `text` of each release, in order.
fn texts(script: &str) -> Vec<String> {
    let declare =
        r#"fn declare(name, late) { release(#{ name: name, chart: "./charts/note", values: [late] }); }"#;
    let run = Project::new().script(&format!("{declare}\n{script}"), "template --concurrency 1");
    let lines = run.succeeds().stdout.lines().filter_map(|line| line.trim().strip_prefix("text: "));
    lines.map(|text| text.trim_matches('"').to_owned()).collect()
}

#[test]
fn a_closure_in_a_loop_keeps_that_rounds_variables() {
    for make in [
        r#"for (shop, at) in ["a", "b"] { all.push(|ctx| #{ text: `${shop}${at}` }); }"#,
        r#"for shop in [" a0", " b1"] { all.push(|ctx| { shop.trim(); #{ text: shop } }); continue; }"#,
        r#"let at = 0; while at < 2 { all.push(|ctx| #{ text: `${["a", "b"][at]}${at}` }); at += 1; }"#,
        r#"let name = ""; for shop in ["a0", "b1"] { name = shop; all.push(|ctx| #{ text: [1].map(|x| name)[0] }); }"#,
    ] {
        let script = format!("let all = []; {make} for (late, at) in all {{ declare(`r${{at}}`, late); }}");
        assert_eq!(texts(&script), ["a0", "b1"], "{make}");
    }
}

#[test]
fn a_closure_still_changes_a_variable_of_the_top_level() {
    let script = r#"
        let total = 0;
        for list in [[1, 2], [3]] { list.for_each(|| total += this); total += 10; }
        declare("a", |ctx| #{ text: `${total}` });
    "#;
    assert_eq!(texts(script), ["26"]);
}

#[test]
fn a_closure_may_read_the_variable_whose_method_calls_it() {
    let site = r#"let site = #{ domain: "x", at: #{ first: 0 }, shops: ["a", "b"], nested: [["a", "b"]] };"#;
    for (code, expected) in [
        (
            r#"site.shops.filter(|shop| shop != site.domain).map(|shop| shop + site.domain).join(" ")"#,
            "ax bx",
        ),
        (r#"site.nested[site.at.first].map(|shop| shop + site.domain)[1]"#, "bx"),
        (r#"site["shops"].reduce(|all, shop| all + shop + site.domain, "")"#, "axbx"),
        (r#"site.at.keys().map(|key| `${key}=${site.at[key]}`)[0]"#, "first=0"),
        (r#"site.shops.map(|shop| site.domain += shop); site.domain"#, "xab"),
        (r#"site.absent?.map(|shop| site.domain) ?? "none""#, "none"),
        (r#"let host = |shop| shop + site.domain; site.shops.map(host).join(" ")"#, "ax bx"),
        (r#"let shops = site.shops; shops.map(|shop| shop + shops.len()).join(" ")"#, "a2 b2"),
        (r#"site.shops.retain(|shop| shop != site.shops[0]); site.shops.join(" ")"#, "b"),
        (r#"site.shops.for_each(|| this += site.domain); site.shops.join(" ")"#, "ax bx"),
        (r#"site.shops.map(|| { this += site.domain; 0 }); site.shops.join(" ")"#, "ax bx"),
    ] {
        let script = format!(r#"{site} let text = {{ {code} }}; declare("a", #{{ text: text }});"#);
        assert_eq!(texts(&script), [expected], "{code}");
    }
    let changing = format!(r#"{site} site.shops.retain(|shop| {{ site.domain = shop; true }});"#);
    Project::new()
        .script(&changing, "list")
        .fails()
        .stderr_has("uses `site` while a method of `site` is calling it");
}

/// Large enough to be shared, and not copied.
const BASE: &str = r#"let base = #{ name: "first", filler: [] }; base.filler.pad(500, "x");"#;

#[test]
fn a_shared_capture_is_as_it_was_when_the_function_was_passed() {
    let script = r#"
        let late = |ctx| #{ text: `${base.name} ${base.filler.len()} ${base.filler[0]}` };
        declare("a", late);
        base.name = "second";
        declare("b", late);
        base.filler.push("y");
        declare("c", late);
        base.filler.map(|| { this = "z"; 1 });
        declare("d", late);
    "#;
    assert_eq!(
        texts(&format!("{BASE}{script}")),
        ["first 500 x", "second 500 x", "second 501 x", "second 501 z"]
    );
}

#[test]
fn a_change_to_a_shared_capture_reaches_no_other_call() {
    for change in
        [r#"base.name += "!""#, r#"base.set("name", base.name + "!")"#, r#"[1].map(|x| base.name += "!")"#]
    {
        let script = format!(
            r#"{BASE} for name in ["a", "b"] {{ declare(name, |ctx| {{ {change}; #{{ text: base.name }} }}); }}"#
        );
        assert_eq!(texts(&script), ["first!", "first!"], "{change}");
    }
}

#[test]
fn thousands_of_functions_that_capture_one_large_value_stay_under_the_memory_limit() {
    let script = r#"
        let base = #{ domain: "example.com", shops: [] };
        for at in 0..2000 { base.shops.push(#{ name: `shop-${at}` }); }
        for shop in base.shops {
            release(#{ name: shop.name, chart: "./charts/note", values: [|ctx| #{ text: `${shop.name}.${base.domain}` }] });
            on("presync", `name=${shop.name}`, |ctx| print(base.domain));
        }
    "#;
    let project = Project::new().env("RRUN_SCRIPT_TIMEOUT", "60");
    project.script(script, "template -l name=shop-1999").succeeds().stdout_has("shop-1999.example.com");
}
