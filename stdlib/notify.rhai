//! These functions report a deployment's outcome to a webhook. A notification that cannot be sent never fails the run.

/// Posts `text`, `environment`, `command`, `success` and `error` as JSON when a deploying command has changed something
/// or has failed. With `()` or "" for `url`, as from a variable that is not set, it does nothing.
fn webhook(url) {
    webhook(url, |report| report);
}

/// Does the same, but sends the body that the function `shape` builds from that map. If `shape` returns `()`, nothing
/// is sent.
fn webhook(url, shape) {
    if url == () || url == "" {
        return;
    }
    secret(url);
    on_finish(|ctx| {
        let success = ctx.error == ();
        if success && !ctx.changed {
            return;
        }
        let outcome = if success { "succeeded" } else { `failed: ${ctx.error}` };
        let body = shape.call(#{
            text: `rrun ${ctx.command} in ${env.name} ${outcome}`,
            environment: env.name,
            command: ctx.command,
            success: success,
            error: ctx.error,
        });
        if body != () {
            send(ctx, url, body);
        }
    });
}

/// Posts `body` as JSON now. If that fails, it prints the reason and continues.
/// Phases: as ctx.http
fn send(ctx, url, body) {
    try {
        ctx.http(#{ url: url, json: body, timeout: "10s" });
    } catch (problem) {
        print(`the notice was not sent: ${problem}`);
    }
}
