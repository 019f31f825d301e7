//! Everyday functions on text, which Rhai lacks.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::hooks::Access;
use crate::script::convert;
use crate::value::Value;
use crate::{redact, template};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "join(array, separator)",
        about: "Joins the items into one string, as in `hosts.join(\",\")`.",
        access: Access::Local,
        arity: 2..=2,
        run: |_, arguments| {
            let items = arguments.take("an array", Dynamic::is_array)?;
            let items = arguments.texts_of(&items, "texts, numbers or booleans")?;
            Ok(items.join(&arguments.text("a separator")?).into())
        },
    },
    Builtin {
        usage: "matches(text, pattern)",
        about: "Returns whether a regular expression in Go's syntax matches anywhere in the text, as in \
                `name.matches(\"^[a-z]+$\")`.",
        access: Access::Local,
        arity: 2..=2,
        run: |_, arguments| {
            let (text, pattern) = (arguments.text("text")?, arguments.text("a pattern")?);
            as_in_templates("mustRegexMatch", [pattern, text])
        },
    },
    Builtin {
        usage: "sha256(text)",
        about: "Returns the SHA-256 of a string, in hexadecimal.",
        access: Access::Local,
        arity: 1..=1,
        run: |_, arguments| as_in_templates("sha256sum", [arguments.text("text")?]),
    },
    Builtin {
        usage: "b64enc(text)",
        about: "Encodes a string in base64.",
        access: Access::Local,
        arity: 1..=1,
        run: |_, arguments| as_in_templates("b64enc", [arguments.text("text")?]),
    },
    Builtin {
        usage: "b64dec(text)",
        about: "Decodes a string from base64. Unlike in a template, invalid input is an error.",
        access: Access::Local,
        arity: 1..=1,
        run: decode,
    },
    Builtin {
        usage: "semver_compare(range, version)",
        about: "Returns whether a version is in a range such as \">=1.2\" or \"~2.0\".",
        access: Access::Local,
        arity: 2..=2,
        run: |_, arguments| {
            as_in_templates(
                "semverCompare",
                [arguments.text("a range")?, arguments.text("a version as text")?],
            )
        },
    },
];

fn as_in_templates<const N: usize>(function: &str, texts: [String; N]) -> Result<Dynamic> {
    template::call_pure(function, &texts.map(Value::from)).map(|result| convert::from_value(&result))
}

fn decode(_: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let encoded = arguments.text("text")?;
    // The decoder's own message would quote a part of what may be a secret.
    let bytes = STANDARD
        .decode(encoded.replace(['\r', '\n'], ""))
        .map_err(|_| Diagnostic::new("the text is not Base64"))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| Diagnostic::new("this Base64 stands for bytes that are not UTF-8 text"))?;
    if redact::is_secret(&encoded) {
        redact::register(&text);
    }
    Ok(text.into())
}
