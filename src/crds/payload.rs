//! A chart's CRD as rrun sends it to the server.

use serde_json::{Value as Json, json};

use super::decision::Decision;
use crate::object::{crd, text};

/// No object has this `resourceVersion`, and the server ignores it when it creates one.
const ONLY_IF_ABSENT: &str = "1";

/// The server accepts it only while it still holds `stored`.
pub fn of(decision: &Decision, stored: Option<&Json>, shipped: &Json) -> Json {
    let mut crd = shipped.clone();
    let version = stored.map_or(ONLY_IF_ABSENT, |stored| text(stored, "/metadata/resourceVersion"));
    json_patch::merge(&mut crd, &json!({"metadata": {"resourceVersion": version}}));
    let Some(stored) = stored else { return crd };
    let replaced = crd::replaced_after(stored, shipped);
    json_patch::merge(&mut crd, &json!({"metadata": {"annotations": {crd::REPLACED: replaced}}}));
    // The chart may hold only placeholders for what an operator has filled in.
    if *decision == Decision::Extend && text(stored, "/spec/conversion/strategy") == "Webhook" {
        crd["spec"]["conversion"] = stored["spec"]["conversion"].clone();
    }
    if crd::has_injected_ca(stored)
        && let Some(Json::Object(client)) = crd.pointer_mut("/spec/conversion/webhook/clientConfig")
    {
        client.shift_remove("caBundle");
    }
    crd
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::crd::samples::{kiln, patched, yaml};

    fn converted(client: &str) -> Json {
        patched(
            kiln(),
            "/spec/conversion",
            &format!("{{strategy: Webhook, webhook: {{clientConfig: {client}}}}}"),
        )
    }

    #[test]
    fn a_placeholder_never_overwrites_what_was_filled_in() {
        let client = |decision, stored: &Json| {
            let shipped = converted("{caBundle: Cg==, url: chart}");
            of(&decision, Some(stored), &shipped)["spec"]["conversion"]["webhook"]["clientConfig"].take()
        };
        let mut stored = converted("{caBundle: abcd, url: operator}");
        assert_eq!(client(Decision::Extend, &stored), yaml("{caBundle: abcd, url: operator}"));
        stored["metadata"]["managedFields"] = yaml(
            "[{manager: cainjector, fieldsV1: {'f:spec': {'f:conversion': {'f:webhook': {'f:clientConfig': {'f:caBundle': {}}}}}}}]",
        );
        assert_eq!(client(Decision::Extend, &stored), yaml("{url: operator}"));
        assert_eq!(client(Decision::Replace, &stored), yaml("{url: chart}"));
    }

    #[test]
    fn every_write_has_a_precondition() {
        let stored = patched(kiln(), "/metadata/resourceVersion", "'42'");
        assert_eq!(of(&Decision::Extend, Some(&stored), &kiln())["metadata"]["resourceVersion"], "42");
        assert_eq!(of(&Decision::Create, None, &kiln())["metadata"]["resourceVersion"], ONLY_IF_ABSENT);
    }
}
