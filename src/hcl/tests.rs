use super::*;
use crate::process::{Command, tools};
use crate::yaml::{self, Dialect};

const CALLS: &str = r#"
abs(-2.5)
[ceil(1.2), floor(-1.2), int(-1.7), signum(-4), pow(2, 0.5), log(16, 2), max(1, "7", 3), min([4, 2]...)]
[parseint("ff", 16), parseint("-101", 2), range(3), range(5, 1), range(1, 2, 0.25), range(0)]
[cidrhost("10.1.2.3/16", 258), cidrhost("10.0.0.0/24", -2), cidrhost("fd00::/64", 34), cidrnetmask("10.0.0.0/12")]
[cidrsubnet("172.16.0.0/12", 4, 2), cidrsubnet("fd00:1::/56", 16, 162), cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)]
[chunklist([1, 2, 3], 2), chunklist([1, 2], 0), coalesce(null, "", "b"), coalesce(1, "a"), coalescelist([], [1])]
[compact(["a", "", null, 1]), concat(["a"], [1]), contains([1], "1"), distinct([2, "2", 1]), element([1, 2], 5)]
[flatten([[1, [2]], 3]), keys({b = 1, a = 2}), values({b = 1, a = 2}), length([1]), lookup({a = 1}, "b", 2)]
[merge({a = {x = 1}}, null, {a = {y = 2}}), reverselist([1, 2]), slice([1, 2, 3], 1, 2), sort([10, 9, "a"])]
[setunion([10, 9], [9, 1]), setintersection(["b", "a", 1], ["1", "b"]), setsubtract(["c", "a", "b"], ["b"])]
[setproduct(["b", "a"], [1, 2]), zipmap(["a", "b"], [1, [2]])]
[chomp("a\n\r\n"), indent(2, "a\nb"), join("-", ["a", 1], [true]), lower("ÀB"), upper("straße"), title("a b_c-d")]
[regex("[a-z]+", "12ab"), regex("(a)(x)?", "a"), regex("(?P<n>\\d+)", "a12"), regexall("\\d", "1a2")]
[split(",", "a,,b"), split("", "ab"), split(",", ""), strlen("né👍🏽"), strrev("ab👍🏽"), substr("hello", -3, 2), substr("hello", 1, -1)]
[trim("?!a!", "!?"), trimprefix("aab", "a"), trimsuffix("abb", "b"), trimspace(" a\n")]
format("%s|%5s|%-5s|%.2s|%q|%t|%%|%[1]s", "a", "b", "c", "def", "<g>", true)
format("%d|%05d|%+d|%x|%#X|%o|%b|%.3d", 1, -42, 3, 255, 255, 8, 5, 7)
format("%f|%8.2f|%e|%g|%.3g|%v|%v|%v|%#v|%v", 1.5, 3.14159, 1234.5, 0.00001, 1234.5, 2000000, 12, [1, "a"], "s", null)
formatlist("%s=%v", ["a", "b"], 1)
[csvdecode("a,b\n1,\"x,y\"\n"), jsondecode("{\"a\": [1, 2.5, null]}"), jsonencode({b = "<&>", a = [1, 2.5, null]})]
yamldecode("a: yes\nb: [1, 0x10, '2', ~]\n3: c")
[yamlencode({b = [1, {c = "x", d = []}, [2, 3]], a = {e = null, f = "l1\nl2", g = "l\n"}}), yamlencode(1), yamlencode("a")]
yamlencode({long = join(" ", range(60))})
formatdate("YYYY YY MMMM MMM MM M DD D EEEE EEE hh h HH H AA aa mm m ss s ZZZZZ ZZZZ ZZZ Z 'o''c'", "2024-03-05T16:04:09-08:00")
[formatdate("ZZZ Z", "2024-03-05T00:00:00Z"), timeadd("2024-02-28T23:00:00+01:00", "1.5h30s"), timeadd("2024-01-01T00:00:00Z", "-1s")]
[try({}.a, [][0], "x"), can([][0]), can(1), try(local.absent, 1)]
[1 + 2 * 3, 10 - 4 - 3, 7 / 2, 1 / 3, -7 % 3, 0.1 + 0.2, "2" * 3, -(1) + 2, 1e3, 2000000, 1 < 2 == true]
[!true && false, !false || true, 1 == "1", false && {}.a, true ? 1 : "a", false ? {}.a : 2, true ? false : true ? 1 == 1 : false]
["${1}", "${1}${true}", "${0.5} ${2000000}", "$${a} %%{b}", "a ${~ "b" ~} c", "%{if false}x%{else}y%{endif}", "\u00e9\t"]
[[for k, v in {b = 1, a = 2} : "${k}${v}"], {for i, v in ["x", "y", "x"] : v => i...}, [for hv in [1, 2] : hv if hv > 1]]
[[{a = [1, 2]}, {a = [3]}][*].a[0], [{a = [1, 2]}, {a = [3]}].*.a[0], null[*], [5, 6].1, {(1 + 1) = 1, "a b" : 2}]
[true ? [1] : ["a"], true ? [1, true] : ["a"], true ? [1, 2] : ["a", 3], true ? {a = 1, b = 2} : {a = "x", b = 3}, {null = 1, true = 2}]
[[for k, v in setunion(["b"], ["a"]) : k], regex("\\w+", "éa"), regex("\\Qa.b\\E", "a.b"), regex("[^a]+", "aé"), regex("\\W\\b", "é a")]
yamldecode("a: 010\nb: 1_000\nc: 2020-01-02\nd: '2020-01-02'\ne: &e {x: 1}\nf: *e")
"#;

fn run(texts: &[&str]) -> Result<Value> {
    let files = texts.iter().enumerate().map(|(index, text)| Source::new(format!("{index}.hcl"), *text));
    evaluate(&files.collect::<Vec<_>>())
}

fn assert_as_helmfile(texts: &[&str]) {
    let dir = tempfile::tempdir().unwrap();
    for (index, text) in texts.iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.hcl")), text).unwrap();
    }
    let state = "environments: {default: {values: ['*.hcl']}}\n---\nreleases: [{name: r, chart: ./c}]";
    std::fs::write(dir.path().join("helmfile.yaml"), state).unwrap();
    let [helmfile, helm] = tools::find_all(["helmfile", "helm"]).unwrap();
    let command = Command::new(helmfile).dir(dir.path()).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
    let printed =
        command.arg("--helm-binary").arg(helm).args(["print-env", "--output", "json"]).run().unwrap();
    let printed =
        yaml::parse_value(&Source::new("out", printed.stdout_text()).whole(), Dialect::Helmfile).unwrap();
    let expected = convert::imported(printed.as_list().unwrap()[0].get("values").unwrap());
    let actual = run(texts).unwrap();
    let differing = expected.as_map().unwrap().iter().filter(|(key, value)| actual.get(key) != Some(value));
    let report: Vec<_> = differing.map(|(key, value)| format!("{value:?}\n{:?}", actual.get(key))).collect();
    assert!(actual == expected, "Helmfile, then rrun:\n{}", report.join("\n\n"));
}

#[test]
fn every_function_and_operator_agrees_with_helmfile() {
    for (name, ..) in functions::all() {
        assert!(CALLS.contains(&format!("{name}(")), "{name} is not tested");
    }
    let lines = CALLS.trim().lines().enumerate().map(|(index, call)| format!("v{index} = {call}\n"));
    assert_as_helmfile(&[&format!("values {{\n{}}}\n", lines.collect::<String>())]);
}

#[test]
fn references_cross_files_and_later_files_override() {
    let first = r#"
values {
  url  = "${hv.db.host}:${hv.db.port}/${local.name}"
  db   = { host = "a", port = 1, tags = [1, 2], kept = "x" }
  text = <<-EOT
    %{ for tag in hv.db.tags ~}
    tag ${tag}
      indented
    %{ endfor ~}
    end \n
  EOT
  flush = <<-EOT
    a $${b} %%{c}

      ${hv.late} %{ if true }yes%{ else }no%{ endif }
    EOT
  eager = <<-EOT
    %{~ for tag in hv.db.tags ~}
    - ${tag}
    %{~ endfor ~}
  EOT
  keyed = {for k, v in local["set"] : k => v}
  quoted = "a \n ${~ 1 ~} \n b"
  lone = <<EOT
${hv.late}
EOT
}
locals {
  name = upper(local.base)
  base = "one"
  set  = setunion(["b"], ["a"])
}
"#;
    let second = "locals {\n name = \"two\"\n}\nvalues {\n db = { host = local.name, tags = [3, 4], kept = null }\n late = 5\n}\n";
    assert_as_helmfile(&[first, second]);
}

#[test]
fn mistakes_are_reported_at_their_line() {
    for (body, line, message) in [
        ("a = hv.b\nb = try(hv.a, 1)", 3, "values depend on each other: hv.a -> hv.b -> hv.a"),
        ("a = 1\nb = \"x${hv.c}\"", 3, "`hv.c` is not defined"),
        ("a = [\n1,\ntry(sha1(\"x\"), 1)]", 4, "the function `sha1` is not supported"),
        ("a = upper()", 2, "`upper` takes 1 argument, not 0"),
        ("a = <<E\nx\n${upper([])}\nE", 4, "`upper`: expected text, found a list"),
        ("a = 1 / 0", 2, "the result is not a finite number"),
        ("a {\n}", 2, "a block cannot stand inside a block"),
        ("}\nlocals {\na = hv.b", 4, "a local cannot use `hv.b`: locals are worked out before values"),
        ("a = 1\nb = = 2", 3, "not valid HCL"),
        (&format!("a = {}", "[".repeat(500)), 2, "not valid HCL: invalid nesting depth"),
    ] {
        let error = run(&[&format!("values {{\n{body}\n}}\n")]).unwrap_err();
        assert!(error.message().starts_with(message), "{error}");
        assert_eq!(error.span().unwrap().to_string(), format!("0.hcl:{line}"), "{error}");
    }
}

#[test]
fn the_limits_are_met_before_the_stack_ends() {
    let deepest = 60;
    assert!(
        run(&[&format!("values {{\na = {}1{}\n}}", "{a = ".repeat(deepest), "}".repeat(deepest))]).is_ok()
    );
    for link in ["!", "true ? 1 : ", "1 + ", "\"${"] {
        assert!(run(&[&format!("values {{\na = {}1\n}}", link.repeat(10_000))]).is_err());
    }
    assert!(run(&[&format!("values {{\na = \"{}\"\n}}", "(".repeat(500))]).is_ok());
    let chain: String = (0..500).map(|index| format!("v{index} = hv.v{}\n", index + 1)).collect();
    let error = run(&[&format!("values {{\n{chain}v500 = 1\n}}")]).unwrap_err();
    assert_eq!(error.message(), "this nests too deeply, or loops too often");
}
