// Written by `rrun lib reference --definitions`.
module static;

/// `release(#{ name, chart, ... })`
///
/// Declares a release, with the keys of a YAML one. An item of `values` may be a function of `ctx` that gives a map when the release's turn comes.
///
/// Allowed in: the top level.
fn release(options: ?) -> ?;

/// `repository(#{ name, url, ... })`
///
/// Declares a chart repository, with the keys of a YAML one.
///
/// Allowed in: the top level.
fn repository(options: ?) -> ?;

/// `task(#{ name, needs, labels, placeholder, kubeContext }, |ctx| ...)`
///
/// Declares a task, which runs a function in the order of `needs`. What needs it reads its result as `ctx.outputs.NAME`. Where it does not run, `placeholder` is used.
///
/// Allowed in: the top level.
fn task(options: ?, function: ?) -> ?;

/// `external(name [, #{ version, timeout, kubeContext }])`
///
/// Lets `needs` name a release that another project deploys, as "namespace/name". Deploying checks that it is deployed, at a chart version in the range `version`, and waits up to `timeout` while it is being deployed. It is looked for in the context of whatever needs it, and is never changed.
///
/// Allowed in: the top level.
fn external(name: ?) -> ?;

/// `external(name [, #{ version, timeout, kubeContext }])`
///
/// Lets `needs` name a release that another project deploys, as "namespace/name". Deploying checks that it is deployed, at a chart version in the range `version`, and waits up to `timeout` while it is being deployed. It is looked for in the context of whatever needs it, and is never changed.
///
/// Allowed in: the top level.
fn external(name: ?, options: ?) -> ?;

/// `transform([selector,] |release| ...)`
///
/// Changes every matching release, whether declared before or after. The function returns the release.
///
/// Allowed in: the top level.
fn transform(function: ?) -> ?;

/// `transform([selector,] |release| ...)`
///
/// Changes every matching release, whether declared before or after. The function returns the release.
///
/// Allowed in: the top level.
fn transform(selector: ?, function: ?) -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile, a folder of them, or with no path the default one beside the script. A path that ends in `.rhai` loads a script, in a scope of its own. `values` are passed as by an entry of `helmfiles`. Returns a map with its environment's `values`, its `releases` and its `files`.
///
/// Allowed in: the top level.
fn helmfile() -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile, a folder of them, or with no path the default one beside the script. A path that ends in `.rhai` loads a script, in a scope of its own. `values` are passed as by an entry of `helmfiles`. Returns a map with its environment's `values`, its `releases` and its `files`.
///
/// Allowed in: the top level.
fn helmfile(path: ?) -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile, a folder of them, or with no path the default one beside the script. A path that ends in `.rhai` loads a script, in a scope of its own. `values` are passed as by an entry of `helmfiles`. Returns a map with its environment's `values`, its `releases` and its `files`.
///
/// Allowed in: the top level.
fn helmfile(path: ?, options: ?) -> ?;

/// `environments(#{ NAME: values, ... })`
///
/// Declares environments, and returns the chosen one's values. Each is a map of values, or has the keys of a YAML environment, such as `values: [...]` and `kubeContext`. An array declares just names.
///
/// Allowed in: the top level.
fn environments(options: ?) -> ?;

/// `environment_policy([#{ all },] |file| ...)`
///
/// Decides about each nested helmfile that lacks the chosen environment, or with `all` about every one. `file` has `path`, `parent`, `declared`, `environment` and `parent_values`. The answer is "inherit", "skip", "fail", "own" or `#{ environment, values }`.
///
/// Allowed in: the top level.
fn environment_policy(function: ?) -> ?;

/// `environment_policy([#{ all },] |file| ...)`
///
/// Decides about each nested helmfile that lacks the chosen environment, or with `all` about every one. `file` has `path`, `parent`, `declared`, `environment` and `parent_values`. The answer is "inherit", "skip", "fail", "own" or `#{ environment, values }`.
///
/// Allowed in: the top level.
fn environment_policy(options: ?, function: ?) -> ?;

/// `on(event [, selector] [, #{ only_changed }], |ctx| ...)`
///
/// Declares a hook for every matching release. `event` is one of prepare, preapply, presync, postsync, preuninstall, postuninstall and cleanup, or an array of them.
///
/// Allowed in: the top level.
fn on(event: ?, function: ?) -> ?;

/// `on(event [, selector] [, #{ only_changed }], |ctx| ...)`
///
/// Declares a hook for every matching release. `event` is one of prepare, preapply, presync, postsync, preuninstall, postuninstall and cleanup, or an array of them.
///
/// Allowed in: the top level.
fn on(event: ?, selector: ?, function: ?) -> ?;

/// `on(event [, selector] [, #{ only_changed }], |ctx| ...)`
///
/// Declares a hook for every matching release. `event` is one of prepare, preapply, presync, postsync, preuninstall, postuninstall and cleanup, or an array of them.
///
/// Allowed in: the top level.
fn on(event: ?, selector: ?, options: ?, function: ?) -> ?;

/// `on_start(|ctx| ...)`
///
/// Declares a function that a deploying command calls once, after its checks and before its first write.
///
/// Allowed in: the top level.
fn on_start(function: ?) -> ?;

/// `on_finish(|ctx| ...)`
///
/// Declares a function that a deploying command calls last, also after a failure (`ctx.error`), be it in the checks before the first write.
///
/// Allowed in: the top level.
fn on_finish(function: ?) -> ?;

/// `manifests(#{ name, namespace, needs, labels, files, kustomize, objects, force, ... })`
///
/// Declares a manifest set: plain objects that are applied server-side, with no Helm release. `files` are files, folders, patterns or URLs. `force` takes fields over from other managers. It also takes a release's `kubeContext`, `installed`, `condition`, `createNamespace` and `timeout`.
///
/// Allowed in: the top level.
fn manifests(options: ?) -> ?;

/// `namespace(name [, #{ labels, annotations, kubeContext }])`
///
/// Declares a namespace, which is in place before anything lands in it. Several calls add up. A label that is no longer declared is removed; others' labels stay, and so does the namespace itself.
///
/// Allowed in: the top level.
fn namespace(name: ?) -> ?;

/// `namespace(name [, #{ labels, annotations, kubeContext }])`
///
/// Declares a namespace, which is in place before anything lands in it. Several calls add up. A label that is no longer declared is removed; others' labels stay, and so does the namespace itself.
///
/// Allowed in: the top level.
fn namespace(name: ?, options: ?) -> ?;

/// `patch([selector,] |object [, release]| ...)`
///
/// Edits each object that a matching release renders. The function returns the object, or `false` to drop it.
///
/// Allowed in: the top level.
fn patch(function: ?) -> ?;

/// `patch([selector,] |object [, release]| ...)`
///
/// Edits each object that a matching release renders. The function returns the object, or `false` to drop it.
///
/// Allowed in: the top level.
fn patch(selector: ?, function: ?) -> ?;

/// `policy([selector,] |object [, release]| ...)`
///
/// Judges each object that a matching release renders, after the patches and before the run's first write. The function refuses by returning a reason or `false`, or by throwing.
///
/// Allowed in: the top level.
fn policy(function: ?) -> ?;

/// `policy([selector,] |object [, release]| ...)`
///
/// Judges each object that a matching release renders, after the patches and before the run's first write. The function refuses by returning a reason or `false`, or by throwing.
///
/// Allowed in: the top level.
fn policy(selector: ?, function: ?) -> ?;

/// `ignore_differences([selector,] #{ kind, name, paths })`
///
/// Takes these fields of the matching releases' live objects as they are, as `--ignore-difference` does. A path is written as `spec.replicas` or `webhooks[*].clientConfig`, and `*` is the whole object.
///
/// Allowed in: the top level.
fn ignore_differences(options: ?) -> ?;

/// `ignore_differences([selector,] #{ kind, name, paths })`
///
/// Takes these fields of the matching releases' live objects as they are, as `--ignore-difference` does. A path is written as `spec.replicas` or `webhooks[*].clientConfig`, and `*` is the whole object.
///
/// Allowed in: the top level.
fn ignore_differences(selector: ?, options: ?) -> ?;

/// `prevent_pruning([selector])`
///
/// Records with each matching release or manifest set, when it is deployed, that `--prune` must not remove it. `policies::protect` calls this.
///
/// Allowed in: the top level.
fn prevent_pruning() -> ?;

/// `prevent_pruning([selector])`
///
/// Records with each matching release or manifest set, when it is deployed, that `--prune` must not remove it. `policies::protect` calls this.
///
/// Allowed in: the top level.
fn prevent_pruning(selector: ?) -> ?;

/// `restrict_contexts(#{ ENVIRONMENT: [context, ...], ... })`
///
/// Keeps the whole run out of the contexts that are not its environment's. `policies::allowed_contexts` calls this, and has the rules.
///
/// Allowed in: the top level.
fn restrict_contexts(options: ?) -> ?;

/// `env.name`
///
/// The chosen environment's name.
///
/// Allowed in: every phase.
const env: Map;

/// `releases([selector])`
///
/// The releases declared so far, as maps, after the transforms declared so far. `-l` does not narrow them.
///
/// Allowed in: every phase.
fn releases() -> ?;

/// `releases([selector])`
///
/// The releases declared so far, as maps, after the transforms declared so far. `-l` does not narrow them.
///
/// Allowed in: every phase.
fn releases(selector: ?) -> ?;

/// `values(name)`
///
/// A release's values as one map, without the chart's defaults. `name` is written as in `needs`. Late values are in it only in that release's own presync and postsync hooks.
///
/// Allowed in: every phase.
fn values(name: ?) -> ?;

/// `read_file(path)`
///
/// A file's text.
///
/// Allowed in: every phase.
fn read_file(path: ?) -> ?;

/// `glob(pattern)`
///
/// The sorted paths that match. A relative pattern gives relative paths.
///
/// Allowed in: every phase.
fn glob(pattern: ?) -> ?;

/// `module_path(path)`
///
/// The absolute path of a file beside the script that holds this call: a library's own charts and files.
///
/// Allowed in: every phase.
fn module_path(path: ?) -> ?;

/// `env_var(name [, default])`
///
/// An environment variable. If it is not set, `default`, or else `()`.
///
/// Allowed in: every phase.
fn env_var(name: ?) -> ?;

/// `env_var(name [, default])`
///
/// An environment variable. If it is not set, `default`, or else `()`.
///
/// Allowed in: every phase.
fn env_var(name: ?, default: ?) -> ?;

/// `required_env(name)`
///
/// An environment variable. It is an error if that is not set, or is empty.
///
/// Allowed in: every phase.
fn required_env(name: ?) -> ?;

/// `default(value, fallback)`
///
/// `value`, or `fallback` if that is `()` or an empty text. Unlike in a template, `false` and 0 stay.
///
/// Allowed in: every phase.
fn default(value: ?, fallback: ?) -> ?;

/// `from_yaml(text)`
///
/// The data in a YAML text. Several documents give an array.
///
/// Allowed in: every phase.
fn from_yaml(text: ?) -> ?;

/// `to_yaml(data)`
///
/// Data as YAML text.
///
/// Allowed in: every phase.
fn to_yaml(data: ?) -> ?;

/// `from_json(text)`
///
/// The data in a JSON text.
///
/// Allowed in: every phase.
fn from_json(text: ?) -> ?;

/// `to_json(data)`
///
/// Data as JSON text.
///
/// Allowed in: every phase.
fn to_json(data: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Up to five maps merged deeply, as values files are: the last wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Up to five maps merged deeply, as values files are: the last wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Up to five maps merged deeply, as values files are: the last wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Up to five maps merged deeply, as values files are: the last wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?, argument4: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Up to five maps merged deeply, as values files are: the last wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?, argument4: ?, argument5: ?) -> ?;

/// `secret(data)`
///
/// Returns `data`, and from then on hides each text in it from logs, errors and diffs.
///
/// Allowed in: every phase.
fn secret(data: ?) -> ?;

/// `join(array, separator)`
///
/// The items as one text: `hosts.join(",")`.
///
/// Allowed in: every phase.
fn join(array: ?, separator: ?) -> ?;

/// `matches(text, pattern)`
///
/// Whether a regular expression, in Go's syntax, matches somewhere in the text: `name.matches("^[a-z]+$")`.
///
/// Allowed in: every phase.
fn matches(text: ?, pattern: ?) -> ?;

/// `sha256(text)`
///
/// The SHA-256 of a text, in hexadecimal.
///
/// Allowed in: every phase.
fn sha256(text: ?) -> ?;

/// `b64enc(text)`
///
/// A text in Base64.
///
/// Allowed in: every phase.
fn b64enc(text: ?) -> ?;

/// `b64dec(text)`
///
/// The text that some Base64 stands for. Unlike in a template, bad input is an error.
///
/// Allowed in: every phase.
fn b64dec(text: ?) -> ?;

/// `semver_compare(range, version)`
///
/// Whether a version is in a range such as ">=1.2" or "~2.0".
///
/// Allowed in: every phase.
fn semver_compare(range: ?, version: ?) -> ?;

/// `render(path [, values])`
///
/// Renders a Go template as Helmfile would, with the map as `.Values`, and returns the data of the YAML that results. Several documents give an array.
///
/// Allowed in: every phase.
fn render(path: ?) -> ?;

/// `render(path [, values])`
///
/// Renders a Go template as Helmfile would, with the map as `.Values`, and returns the data of the YAML that results. Several documents give an array.
///
/// Allowed in: every phase.
fn render(path: ?, values: ?) -> ?;

/// `validate(value, schema)`
///
/// Checks a value against a JSON Schema, and returns it with the `default` of each property that is missing or `()`. In a library, the error points at the project's line that called it. A function counts as an object.
///
/// Allowed in: every phase.
fn validate(value: ?, schema: ?) -> ?;

/// `sleep(length)`
///
/// Waits for a number of seconds, or for a length such as "90s". Only in code that gets a `ctx`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn sleep(length: ?) -> ?;

/// `ctx.release`
///
/// The release, as a map with the keys of a YAML one. `()` in a task, `on_start` and `on_finish`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get release(ctx: ?) -> ?;

/// `ctx.values`
///
/// The environment's values in the release's file. In an environment's own values file, the layers before it. For the release's own values, call `values(name)`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get values(ctx: ?) -> ?;

/// `ctx.event`
///
/// The hook's event, or "task", "values", "start" or "finish".
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get event(ctx: ?) -> ?;

/// `ctx.command`
///
/// The command: "apply", "sync", "destroy", "template" and so on.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get command(ctx: ?) -> ?;

/// `ctx.error`
///
/// What went wrong, in `postsync`, `cleanup` and `on_finish`. Otherwise `()`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get error(ctx: ?) -> ?;

/// `ctx.changed`
///
/// Whether this run changes the release; in `on_finish`, whether it changed anything.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get changed(ctx: ?) -> ?;

/// `ctx.outputs`
///
/// The results of the tasks that the release or task needs, by name. A missing one is an error.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get outputs(ctx: ?) -> ?;

/// `ctx.context`
///
/// The name of the context that `ctx.kube` and commands get, also where that is the current one.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get context(ctx: ?) -> ?;

/// `ctx.kube`
///
/// The cluster of the release's own context.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get kube(ctx: ?) -> ?;

/// `ctx.manifests()`
///
/// The release's rendered objects, patched, without its CRDs.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn manifests(ctx: ?) -> ?;

/// `ctx.chart_crds()`
///
/// The CRDs of the release's chart and enabled subcharts, from `crds/` and from templates.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn chart_crds(ctx: ?) -> ?;

/// `ctx.exec(argv [, #{ stdin, env, dir, timeout, check }])`
///
/// Runs a program, with no shell, and with the release's context as the current one. Returns `stdout`, `text` (stdout, trimmed), `stderr`, `code` and `success`. A failure is an error unless `check` is false.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn exec(ctx: ?, argv: ?) -> ?;

/// `ctx.exec(argv [, #{ stdin, env, dir, timeout, check }])`
///
/// Runs a program, with no shell, and with the release's context as the current one. Returns `stdout`, `text` (stdout, trimmed), `stderr`, `code` and `success`. A failure is an error unless `check` is false.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn exec(ctx: ?, argv: ?, options: ?) -> ?;

/// `ctx.http(#{ url, method, headers, body, json, timeout, check })`
///
/// Sends one request: a POST if it has a `body` or `json`, or else a GET. Returns `status`, `headers`, `body` and `json`. A status outside 200 to 299 is an error unless `check` is false.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn http(ctx: ?, options: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// An object, or `()` if there is none. `kind` is written as for kubectl, and the namespace is the release's unless given. An object or `#{ kind, name, namespace }` may stand for the three.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get(kube: ?, kind: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// An object, or `()` if there is none. `kind` is written as for kubectl, and the namespace is the release's unless given. An object or `#{ kind, name, namespace }` may stand for the three.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// An object, or `()` if there is none. `kind` is written as for kubectl, and the namespace is the release's unless given. An object or `#{ kind, name, namespace }` may stand for the three.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn get(kube: ?, kind: ?, name: ?, namespace: ?) -> ?;

/// `ctx.kube.list(kind [, #{ namespace, all_namespaces, selector }])`
///
/// An array of objects. `selector` is a Kubernetes label selector. A text may stand for `#{ namespace }`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn list(kube: ?, kind: ?) -> ?;

/// `ctx.kube.list(kind [, #{ namespace, all_namespaces, selector }])`
///
/// An array of objects. `selector` is a Kubernetes label selector. A text may stand for `#{ namespace }`.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn list(kube: ?, kind: ?, options: ?) -> ?;

/// `ctx.kube.logs(pod [, #{ namespace, container, tail, previous }])`
///
/// Returns a container's log as text. `tail` is a number of lines, and `previous: true` gives the log from before the latest restart. The values of the pod's Secrets are hidden in rrun's output.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn logs(kube: ?, pod: ?) -> ?;

/// `ctx.kube.logs(pod [, #{ namespace, container, tail, previous }])`
///
/// Returns a container's log as text. `tail` is a number of lines, and `previous: true` gives the log from before the latest restart. The values of the pod's Secrets are hidden in rrun's output.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn logs(kube: ?, pod: ?, options: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", "deleted", or a function of the object; without it, the object need only exist. An object or `#{ kind, name, namespace }` may stand for `kind, name`, and seconds for the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn wait_for(kube: ?, kind: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", "deleted", or a function of the object; without it, the object need only exist. An object or `#{ kind, name, namespace }` may stand for `kind, name`, and seconds for the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn wait_for(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", "deleted", or a function of the object; without it, the object need only exist. An object or `#{ kind, name, namespace }` may stand for `kind, name`, and seconds for the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn wait_for(kube: ?, kind: ?, name: ?, until: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", "deleted", or a function of the object; without it, the object need only exist. An object or `#{ kind, name, namespace }` may stand for `kind, name`, and seconds for the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
fn wait_for(kube: ?, kind: ?, name: ?, until: ?, options: ?) -> ?;

/// `ctx.kube.apply(objects [, #{ namespace, force, field_manager }])`
///
/// Applies an object, an array of them, or those of a file, folder or URL, server-side, and returns them as stored. A field that another manager owns is an error unless `force` is true.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn apply(kube: ?, objects: ?) -> ?;

/// `ctx.kube.apply(objects [, #{ namespace, force, field_manager }])`
///
/// Applies an object, an array of them, or those of a file, folder or URL, server-side, and returns them as stored. A field that another manager owns is an error unless `force` is true.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn apply(kube: ?, objects: ?, options: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Changes an object that exists, named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic one. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Changes an object that exists, named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic one. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?, patch: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Changes an object that exists, named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic one. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?, patch: ?, options: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, named as for `get`, and says whether it was there. It does not wait.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, named as for `get`, and says whether it was there. It does not wait.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, named as for `get`, and says whether it was there. It does not wait.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?, name: ?, namespace: ?) -> ?;

/// `ctx.kube.label_namespace(name, labels)`
///
/// Sets labels on a namespace, creating it if need be. `()` removes a label; all others stay.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn label_namespace(kube: ?, name: ?, labels: ?) -> ?;

/// `ctx.kube.annotate_namespace(name, annotations)`
///
/// As `label_namespace`, for annotations.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn annotate_namespace(kube: ?, name: ?, annotations: ?) -> ?;

/// `ctx.kube.install_crds(source)`
///
/// Applies the CRDs of a file, folder, URL or array as they stand, server-side, waits until they are Established, and returns their names.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn install_crds(kube: ?, source: ?) -> ?;

/// `assert(condition [, message])`
///
/// Fails unless `condition` is true.
///
/// Allowed in: every phase.
fn assert(condition: ?) -> ?;

/// `assert(condition [, message])`
///
/// Fails unless `condition` is true.
///
/// Allowed in: every phase.
fn assert(condition: ?, message: ?) -> ?;

/// `assert_eq(actual, expected [, message])`
///
/// Fails unless the two are the same data, and shows how they differ.
///
/// Allowed in: every phase.
fn assert_eq(actual: ?, expected: ?) -> ?;

/// `assert_eq(actual, expected [, message])`
///
/// Fails unless the two are the same data, and shows how they differ.
///
/// Allowed in: every phase.
fn assert_eq(actual: ?, expected: ?, message: ?) -> ?;

/// `assert_fails(|| ... [, text])`
///
/// Fails unless the function ends in an error whose message contains `text`. Returns the message.
///
/// Allowed in: every phase.
fn assert_fails(function: ?) -> ?;

/// `assert_fails(|| ... [, text])`
///
/// Fails unless the function ends in an error whose message contains `text`. Returns the message.
///
/// Allowed in: every phase.
fn assert_fails(function: ?, text: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that declares. `values` act as `--state-values-set`, `variables` are all that `env_var` sees, and `command` is "apply" unless given.
///
/// Allowed in: tests.
fn load(script: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that declares. `values` act as `--state-values-set`, `variables` are all that `env_var` sees, and `command` is "apply" unless given.
///
/// Allowed in: tests.
fn load(script: ?, environment: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that declares. `values` act as `--state-values-set`, `variables` are all that `env_var` sees, and `command` is "apply" unless given.
///
/// Allowed in: tests.
fn load(script: ?, environment: ?, options: ?) -> ?;

/// `project.releases([selector])`
///
/// The releases, as maps, after all transforms.
///
/// Allowed in: tests.
fn releases(project: ?) -> ?;

/// `project.releases([selector])`
///
/// The releases, as maps, after all transforms.
///
/// Allowed in: tests.
fn releases(project: ?, selector: ?) -> ?;

/// `project.release(name)`
///
/// One release, named as in `needs`. It is an error if there is none.
///
/// Allowed in: tests.
fn release(project: ?, name: ?) -> ?;

/// `project.values(name [, #{ outputs, answers }])`
///
/// A release's values as one map, with its late values and without the chart's defaults.
///
/// Allowed in: tests.
fn values(project: ?, name: ?) -> ?;

/// `project.values(name [, #{ outputs, answers }])`
///
/// A release's values as one map, with its late values and without the chart's defaults.
///
/// Allowed in: tests.
fn values(project: ?, name: ?, options: ?) -> ?;

/// `project.order()`
///
/// The names of the releases and tasks, in the order in which they would run one at a time.
///
/// Allowed in: tests.
fn order(project: ?) -> ?;

/// `project.waits_for(name, other)`
///
/// Whether a release or task starts only once `other` is done, through `needs` or the order of files.
///
/// Allowed in: tests.
fn waits_for(project: ?, name: ?, other: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release, or with no name "start" or "finish". Returns the calls of `ctx` that they would make, each as `#{ name, args }`. None is carried out.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release, or with no name "start" or "finish". Returns the calls of `ctx` that they would make, each as `#{ name, args }`. None is carried out.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?, name: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release, or with no name "start" or "finish". Returns the calls of `ctx` that they would make, each as `#{ name, args }`. None is carried out.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?, name: ?, options: ?) -> ?;

/// `project.run_task(name [, #{ answers, outputs }])`
///
/// Runs a task as `fire` runs a hook, and returns its `result` and its `calls`.
///
/// Allowed in: tests.
fn run_task(project: ?, name: ?) -> ?;

/// `project.run_task(name [, #{ answers, outputs }])`
///
/// Runs a task as `fire` runs a hook, and returns its `result` and its `calls`.
///
/// Allowed in: tests.
fn run_task(project: ?, name: ?, options: ?) -> ?;

/// `project.namespaces()`
///
/// The declared namespaces, each with `name`, `labels`, `annotations` and `kubeContext`.
///
/// Allowed in: tests.
fn namespaces(project: ?) -> ?;

/// `project.patch(name, object)`
///
/// What the patches make of an object, were that release to render it; `()` if they drop it.
///
/// Allowed in: tests.
fn patch(project: ?, name: ?, object: ?) -> ?;

/// `project.judge(name, object)`
///
/// Patches an object as `project.patch` does, and then asks the policies. A refusal is an error.
///
/// Allowed in: tests.
fn judge(project: ?, name: ?, object: ?) -> ?;

module crds {
    /// `crds::install(selector, source)`
    ///
    /// Installs the CRDs of a file, a folder, a URL or an array of those before each matching release is synced.
    ///
    /// Allowed in: the top level.
    fn install(selector: ?, source: ?) -> ?;

    /// `crds::from_chart(selector)`
    ///
    /// Installs the CRDs in each matching release's own chart before it is synced, and upgrades them with it.
    ///
    /// Allowed in: the top level.
    fn from_chart(selector: ?) -> ?;

    /// `crds::skip(selector)`
    ///
    /// Leaves out the `crds` folder of each matching release's chart, for CRDs that something else manages.
    ///
    /// Allowed in: the top level.
    fn skip(selector: ?) -> ?;
}

module environments {
    /// `environments::inherit_always()`
    ///
    /// A file that lacks the environment gets its parent's values and context.
    ///
    /// Allowed in: the top level.
    fn inherit_always() -> ?;

    /// `environments::inherit_when_undeclared()`
    ///
    /// A file that declares no environments at all inherits. One that declares others, but not this one, is an error.
    ///
    /// Allowed in: the top level.
    fn inherit_when_undeclared() -> ?;

    /// `environments::strict()`
    ///
    /// A file that lacks the environment is an error, where Helmfile would leave it out.
    ///
    /// Allowed in: the top level.
    fn strict() -> ?;

    /// `environments::map_names(names)`
    ///
    /// Loads files that call an environment by another name: `#{ production: "prod" }`, or `["prod", "live"]` for several. A file with none of the names is an error, unless it declares no environments, and so inherits.
    ///
    /// Allowed in: the top level.
    fn map_names(names: ?) -> ?;

    /// `environments::extend(parents)`
    ///
    /// Lets environments extend others: `#{ canary: "production" }`. A file that lacks `canary` loads as the nearest environment that it does declare, with its parent's values on top. Other files are treated as by `map_names`.
    ///
    /// Allowed in: the top level.
    fn extend(parents: ?) -> ?;

    /// `environments::declare(definitions)`
    ///
    /// Declares environments of plain values, as `environments` does, and returns the chosen one's. One with `extends: "NAME"` starts from that one's values. A `kubeContext` is taken as such, and is not passed on.
    ///
    /// Allowed in: the top level.
    fn declare(definitions: ?) -> ?;
}

module namespaces {
    /// `namespaces::labels(name, wanted)`
    ///
    /// Declares a namespace with these labels. Labels that others have set stay.
    ///
    /// Allowed in: the top level.
    fn labels(name: ?, wanted: ?) -> ?;

    /// `namespaces::pod_security(name, level)`
    ///
    /// Enforces a Pod Security level in a namespace: "privileged", "baseline" or "restricted".
    ///
    /// Allowed in: the top level.
    fn pod_security(name: ?, level: ?) -> ?;

    /// `namespaces::pod_security(name, enforce, warn)`
    ///
    /// Enforces one Pod Security level, and warns of and audits what a stricter one would refuse.
    ///
    /// Allowed in: the top level.
    fn pod_security(name: ?, enforce: ?, warn: ?) -> ?;

    /// `namespaces::mesh(name, kind)`
    ///
    /// Puts a namespace's pods into a service mesh: "istio", "istio-ambient", "linkerd" or "kuma".
    ///
    /// Allowed in: the top level.
    fn mesh(name: ?, kind: ?) -> ?;

    /// `namespaces::label_for(selector, wanted)`
    ///
    /// Labels the namespace of each matching release before it is synced, for when the names are not known in advance.
    ///
    /// Allowed in: the top level.
    fn label_for(selector: ?, wanted: ?) -> ?;
}

module notify {
    /// `notify::webhook(url)`
    ///
    /// Posts `text`, `environment`, `command`, `success` and `error` as JSON when a deploying command has changed something or has failed. With `()` or "" for `url`, as from a variable that is not set, it does nothing.
    ///
    /// Allowed in: the top level.
    fn webhook(url: ?) -> ?;

    /// `notify::webhook(url, shape)`
    ///
    /// The same, with the body that `shape` makes of that map. If it returns `()`, nothing is sent.
    ///
    /// Allowed in: the top level.
    fn webhook(url: ?, shape: ?) -> ?;

    /// `notify::send(ctx, url, body)`
    ///
    /// Posts `body` as JSON now. If that fails, it prints why and goes on.
    ///
    /// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
    fn send(ctx: ?, url: ?, body: ?) -> ?;
}

module policies {
    /// `policies::no_latest_tag()`
    ///
    /// Refuses a container whose image has the tag `latest`, or no tag and no digest.
    ///
    /// Allowed in: the top level.
    fn no_latest_tag() -> ?;

    /// `policies::no_latest_tag(selector)`
    ///
    /// The same, for matching releases only.
    ///
    /// Allowed in: the top level.
    fn no_latest_tag(selector: ?) -> ?;

    /// `policies::required_labels(names)`
    ///
    /// Refuses an object that lacks one of these labels.
    ///
    /// Allowed in: the top level.
    fn required_labels(names: ?) -> ?;

    /// `policies::required_labels(selector, names)`
    ///
    /// The same, for matching releases only.
    ///
    /// Allowed in: the top level.
    fn required_labels(selector: ?, names: ?) -> ?;

    /// `policies::protect(selector)`
    ///
    /// Refuses to uninstall matching releases, by `destroy` or by `installed: false`, before anything else is removed. The protection is recorded with each release, so `--prune` refuses too once the project has dropped or renamed it.
    ///
    /// Allowed in: the top level.
    fn protect(selector: ?) -> ?;

    /// `policies::allowed_contexts(contexts)`
    ///
    /// Holds environments to their contexts: `#{ production: ["prod-eu", "prod-us"] }`. In an environment that is listed, a release must name one of them, and nothing may go to another. In any other environment, nothing may go to one of them, be it as the current context. That holds for releases, manifest sets, tasks, namespaces and hooks.
    ///
    /// Allowed in: the top level.
    fn allowed_contexts(contexts: ?) -> ?;

    /// `policies::containers(object)`
    ///
    /// The containers of a Pod, or of anything that has a Pod template, init containers included.
    ///
    /// Allowed in: every phase.
    fn containers(object: ?) -> ?;
}

module releases {
    /// `releases::defaults(settings)`
    ///
    /// Gives every release these keys where it has none of its own. Labels are merged, and `values` go below its own.
    ///
    /// Allowed in: the top level.
    fn defaults(settings: ?) -> ?;

    /// `releases::defaults(selector, settings)`
    ///
    /// The same, for matching releases only.
    ///
    /// Allowed in: the top level.
    fn defaults(selector: ?, settings: ?) -> ?;

    /// `releases::matrix(axes, make)`
    ///
    /// Declares a release for each combination of `axes`, such as `#{ region: ["eu", "us"], tier: ["web", "api"] }`. `make` gets one combination as a map, and returns the release, or `()` to leave that one out.
    ///
    /// Allowed in: the top level.
    fn matrix(axes: ?, make: ?) -> ?;

    /// `releases::combinations(axes)`
    ///
    /// Every combination of `axes`, as an array of maps.
    ///
    /// Allowed in: every phase.
    fn combinations(axes: ?) -> ?;

    /// `releases::each_folder(pattern, make)`
    ///
    /// Declares a release for each folder that matches `pattern` ("apps/*"), or holds a file that does ("apps/*/values.yaml"). `make` gets the folder's `name`, its `path` and that `file`, and returns the release or `()`. The name defaults to the folder's.
    ///
    /// Allowed in: the top level.
    fn each_folder(pattern: ?, make: ?) -> ?;

    /// `releases::companion(selector, suffix, make)`
    ///
    /// Gives each matching release that is declared so far a companion, `<name>-<suffix>`, which needs it and shares its namespace, context, `installed` and `condition`. `make` gets the release, and returns the rest or `()`.
    ///
    /// Allowed in: the top level.
    fn companion(selector: ?, suffix: ?, make: ?) -> ?;

    /// `releases::id(r)`
    ///
    /// A release's name as `needs` spells it in full.
    ///
    /// Allowed in: every phase.
    fn id(r: ?) -> ?;
}

module waits {
    /// `waits::after(selector, kind, name, condition)`
    ///
    /// After each matching release is synced, waits until an object has a condition such as "Ready", or until a function of it is true. Whatever needs the release waits too.
    ///
    /// Allowed in: the top level.
    fn after(selector: ?, kind: ?, name: ?, condition: ?) -> ?;

    /// `waits::before(selector, kind, name, condition)`
    ///
    /// The same, before each matching release is synced: for what something outside the project provides.
    ///
    /// Allowed in: the top level.
    fn before(selector: ?, kind: ?, name: ?, condition: ?) -> ?;

    /// `waits::rollout(ctx, name)`
    ///
    /// Waits until every replica of a Deployment is up to date and available, and the old ones are gone.
    ///
    /// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
    fn rollout(ctx: ?, name: ?) -> ?;

    /// `waits::job(ctx, name)`
    ///
    /// Waits until a Job is complete. One that fails is an error at once.
    ///
    /// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
    fn job(ctx: ?, name: ?) -> ?;

    /// `waits::crd(ctx, name)`
    ///
    /// Waits until a CRD, such as "certificates.cert-manager.io", is Established.
    ///
    /// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
    fn crd(ctx: ?, name: ?) -> ?;

    /// `waits::address(ctx, name)`
    ///
    /// Waits until a Service of the type LoadBalancer has an address, and returns its IP or host name.
    ///
    /// Allowed in: late values, prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup, tasks, on_start, on_finish.
    fn address(ctx: ?, name: ?) -> ?;
}
