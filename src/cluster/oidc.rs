//! A kubeconfig's `auth-provider: oidc`.
//!
//! A refresh token may work only once, so the new one goes back into the kubeconfig, where helm and kubectl look.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{Method, Uri, header};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;
use url::form_urlencoded;

use super::kubeconfig::{authorities, inline_or_file};
use super::{text, transport};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::http::basic_auth;
use crate::fetch::proxy;
use crate::{process, redact, runtime};

/// More than helm's 10 seconds, so that rrun refreshes once, and not many helm processes at the same time.
const MARGIN: SignedDuration = SignedDuration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(30);

pub type Settings = HashMap<String, String>;

/// When an ID token is to be replaced.
pub fn due(token: &str) -> Option<Timestamp> {
    let claims: Json =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_f64()? as i64).ok()?.checked_sub(MARGIN).ok()
}

/// Replaces `id-token`, and `refresh-token` if the provider rotates it.
pub fn refresh(settings: &mut Settings) -> Result<()> {
    let needed = |key: &str| {
        let missing =
            || Diagnostic::new(format!("the OIDC token has expired, and the kubeconfig has no `{key}`"));
        settings.get(key).filter(|text| !text.is_empty()).ok_or_else(|| missing().help("sign in again"))
    };
    let (issuer, id, old) = (needed("idp-issuer-url")?, needed("client-id")?, needed("refresh-token")?);
    let secret = settings.get("client-secret").map_or("", String::as_str);
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let provider = send(settings, http::Request::builder(), &discovery, String::new())?;

    let ask = |in_header: bool| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "refresh_token").append_pair("refresh_token", old);
        let mut request = http::Request::builder()
            .method(Method::POST)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        if in_header {
            let [id, secret] =
                [id, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
            request = request.header(header::AUTHORIZATION, basic_auth(&id, &secret));
        } else {
            form.append_pair("client_id", id)
                .extend_pairs((!secret.is_empty()).then_some(("client_secret", secret)));
        }
        send(settings, request, text(&provider, "/token_endpoint"), form.finish())
    };
    // Providers differ in where they want the client's name.
    let answer =
        ask(true).or_else(|_| ask(false)).map_err(|error| error.help("you may have to sign in again"))?;
    if text(&answer, "/id_token").is_empty() {
        return Err(Diagnostic::new("the OIDC provider has sent no `id_token`"));
    }
    for (key, field) in [("id-token", "/id_token"), ("refresh-token", "/refresh_token")] {
        let token = text(&answer, field);
        redact::register(token);
        settings.extend((!token.is_empty()).then(|| (key.into(), token.into())));
    }
    Ok(())
}

fn send(settings: &Settings, request: http::request::Builder, url: &str, body: String) -> Result<Json> {
    let failed = |why: &dyn std::fmt::Display| {
        Diagnostic::new(format!("cannot refresh the OIDC token at {url}: {why}"))
    };
    let uri: Uri = url.parse().map_err(|error| failed(&error))?;
    let origin = format!(
        "{}://{}",
        uri.scheme_str().unwrap_or_default(),
        uri.authority().map_or("", |own| own.as_str())
    );
    let mut config = kube::Config::new(origin.parse().map_err(|error| failed(&error))?);
    let [data, file] =
        ["idp-certificate-authority-data", "idp-certificate-authority"].map(|key| settings.get(key).cloned());
    config.root_cert =
        inline_or_file("idp-certificate-authority", &data, &file)?.as_deref().map(authorities).transpose()?;
    config.proxy_url = proxy::for_url(&uri, process::variable)?;
    let exchange = async {
        let request = request
            .uri(uri.path_and_query().map_or("/", |path| path.as_str()))
            .body(body.into_bytes().into())?;
        let (head, body) = transport::client(config)?.send(request).await?.into_parts();
        Ok::<_, tower::BoxError>((head.status, body.collect_bytes().await?))
    };
    let (status, body) = runtime::block_on(async { tokio::time::timeout(TIMEOUT, exchange).await })
        .map_err(|error| failed(&error))?
        .map_err(|error| failed(&super::response::NoAnswer::of(&*error).reason))?;
    let answer = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() {
        Ok(answer)
    } else {
        Err(failed(&format!("{status} {}", text(&answer, "/error")).trim_end()))
    }
}
