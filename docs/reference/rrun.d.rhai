// Written by `rrun lib reference --definitions`.
module static;

/// `release(#{ name, chart, ... })`
///
/// Declares a release, with the same keys as a YAML release. An item of `values` may be a function of `ctx` that returns a map, which rrun calls just before it deploys the release.
///
/// Allowed in: the top level.
fn release(options: ?) -> ?;

/// `repository(#{ name, url, ... })`
///
/// Declares a chart repository, with the same keys as in YAML.
///
/// Allowed in: the top level.
fn repository(options: ?) -> ?;

/// `task(#{ name, needs, labels, placeholder, kubeContext }, |ctx| ...)`
///
/// Declares a task, which runs a function in the order of `needs`. Anything that needs the task can read its result as `ctx.outputs.NAME`. In commands that do not run tasks, `placeholder` is used instead.
///
/// Allowed in: the top level.
fn task(options: ?, function: ?) -> ?;

/// `external(name [, #{ version, timeout, kubeContext }])`
///
/// Lets `needs` name a release that another project deploys, written as "namespace/name". A deployment checks that the release is deployed with a chart version in the range `version`, and waits for up to `timeout` if it is still being deployed. rrun looks for it in the context of whatever needs it, and never changes it.
///
/// Allowed in: the top level.
fn external(name: ?) -> ?;

/// `external(name [, #{ version, timeout, kubeContext }])`
///
/// Lets `needs` name a release that another project deploys, written as "namespace/name". A deployment checks that the release is deployed with a chart version in the range `version`, and waits for up to `timeout` if it is still being deployed. rrun looks for it in the context of whatever needs it, and never changes it.
///
/// Allowed in: the top level.
fn external(name: ?, options: ?) -> ?;

/// `transform([selector,] |release| ...)`
///
/// Changes every matching release, whether it is declared before or after this call. The function returns the release.
///
/// Allowed in: the top level.
fn transform(function: ?) -> ?;

/// `transform([selector,] |release| ...)`
///
/// Changes every matching release, whether it is declared before or after this call. The function returns the release.
///
/// Allowed in: the top level.
fn transform(selector: ?, function: ?) -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile or a folder of helmfiles. With no path, it loads the default helmfile beside the script. A path that ends in `.rhai` loads a script in a scope of its own. `values` are passed in the same way as by an entry of `helmfiles`. It returns a map with the environment's `values`, the `releases` and the `files`.
///
/// Allowed in: the top level.
fn helmfile() -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile or a folder of helmfiles. With no path, it loads the default helmfile beside the script. A path that ends in `.rhai` loads a script in a scope of its own. `values` are passed in the same way as by an entry of `helmfiles`. It returns a map with the environment's `values`, the `releases` and the `files`.
///
/// Allowed in: the top level.
fn helmfile(path: ?) -> ?;

/// `helmfile([path] [, #{ values }])`
///
/// Loads a helmfile or a folder of helmfiles. With no path, it loads the default helmfile beside the script. A path that ends in `.rhai` loads a script in a scope of its own. `values` are passed in the same way as by an entry of `helmfiles`. It returns a map with the environment's `values`, the `releases` and the `files`.
///
/// Allowed in: the top level.
fn helmfile(path: ?, options: ?) -> ?;

/// `environments(#{ NAME: values, ... })`
///
/// Declares environments, and returns the values of the chosen one. Each environment is a map of values, or has the keys of a YAML environment, such as `values: [...]` and `kubeContext`. An array declares only the names.
///
/// Allowed in: the top level.
fn environments(options: ?) -> ?;

/// `environment_policy([#{ all },] |file| ...)`
///
/// Decides what happens to each nested helmfile that lacks the chosen environment, or with `all` to every nested helmfile. `file` has `path`, `parent`, `declared`, `environment` and `parent_values`. The function returns "inherit", "skip", "fail", "own" or `#{ environment, values }`.
///
/// Allowed in: the top level.
fn environment_policy(function: ?) -> ?;

/// `environment_policy([#{ all },] |file| ...)`
///
/// Decides what happens to each nested helmfile that lacks the chosen environment, or with `all` to every nested helmfile. `file` has `path`, `parent`, `declared`, `environment` and `parent_values`. The function returns "inherit", "skip", "fail", "own" or `#{ environment, values }`.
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
/// Declares a function that `apply`, `sync` and `destroy` call once, after their checks and before their first write.
///
/// Allowed in: the top level.
fn on_start(function: ?) -> ?;

/// `on_finish(|ctx| ...)`
///
/// Declares a function that `apply`, `sync` and `destroy` call last. It also runs after a failure, including one in the checks before the first write, and then finds the message in `ctx.error`.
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
/// Declares a namespace, which rrun applies before any release. Several calls for one namespace are merged. rrun removes a label that is no longer declared, keeps labels that others have set, and never deletes the namespace.
///
/// Allowed in: the top level.
fn namespace(name: ?) -> ?;

/// `namespace(name [, #{ labels, annotations, kubeContext }])`
///
/// Declares a namespace, which rrun applies before any release. Several calls for one namespace are merged. rrun removes a label that is no longer declared, keeps labels that others have set, and never deletes the namespace.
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
/// Checks each object that a matching release renders, after the patches and before the run's first write. The function refuses an object by returning a reason or `false`, or by throwing.
///
/// Allowed in: the top level.
fn policy(function: ?) -> ?;

/// `policy([selector,] |object [, release]| ...)`
///
/// Checks each object that a matching release renders, after the patches and before the run's first write. The function refuses an object by returning a reason or `false`, or by throwing.
///
/// Allowed in: the top level.
fn policy(selector: ?, function: ?) -> ?;

/// `ignore_differences([selector,] #{ kind, name, paths })`
///
/// Ignores drift in these fields of the matching releases' live objects, as `--ignore-difference` does. A path is written as `spec.replicas` or `webhooks[*].clientConfig`, and `*` means the whole object.
///
/// Allowed in: the top level.
fn ignore_differences(options: ?) -> ?;

/// `ignore_differences([selector,] #{ kind, name, paths })`
///
/// Ignores drift in these fields of the matching releases' live objects, as `--ignore-difference` does. A path is written as `spec.replicas` or `webhooks[*].clientConfig`, and `*` means the whole object.
///
/// Allowed in: the top level.
fn ignore_differences(selector: ?, options: ?) -> ?;

/// `prevent_pruning([selector])`
///
/// Records on each matching release or manifest set, when it is deployed, that `--prune` and `rollback` must not uninstall it. `policies::protect` calls this function.
///
/// Allowed in: the top level.
fn prevent_pruning() -> ?;

/// `prevent_pruning([selector])`
///
/// Records on each matching release or manifest set, when it is deployed, that `--prune` and `rollback` must not uninstall it. `policies::protect` calls this function.
///
/// Allowed in: the top level.
fn prevent_pruning(selector: ?) -> ?;

/// `restrict_contexts(#{ ENVIRONMENT: [context, ...], ... })`
///
/// Restricts the whole run to the contexts of its environment. `policies::allowed_contexts` calls this function, and its description gives the rules.
///
/// Allowed in: the top level.
fn restrict_contexts(options: ?) -> ?;

/// `env.name`
///
/// This is the name of the chosen environment.
///
/// Allowed in: every phase.
const env: Map;

/// `releases([selector])`
///
/// Returns the releases that are declared so far as maps, with the transforms that are declared so far applied. `-l` does not filter them.
///
/// Allowed in: every phase.
fn releases() -> ?;

/// `releases([selector])`
///
/// Returns the releases that are declared so far as maps, with the transforms that are declared so far applied. `-l` does not filter them.
///
/// Allowed in: every phase.
fn releases(selector: ?) -> ?;

/// `values(name)`
///
/// Returns a release's values as one map, without the chart's defaults. `name` is written as in `needs`. Late values are in it only in that release's own presync and postsync hooks.
///
/// Allowed in: every phase.
fn values(name: ?) -> ?;

/// `read_file(path)`
///
/// Returns a file's text.
///
/// Allowed in: every phase.
fn read_file(path: ?) -> ?;

/// `glob(pattern)`
///
/// Returns the matching paths in sorted order. A relative pattern returns relative paths.
///
/// Allowed in: every phase.
fn glob(pattern: ?) -> ?;

/// `module_path(path)`
///
/// Returns the absolute path of a file beside the script that contains this call. A library uses it for its own charts and files.
///
/// Allowed in: every phase.
fn module_path(path: ?) -> ?;

/// `env_var(name [, default])`
///
/// Returns an environment variable. If the variable is not set, it returns `default`, or `()` if there is no default.
///
/// Allowed in: every phase.
fn env_var(name: ?) -> ?;

/// `env_var(name [, default])`
///
/// Returns an environment variable. If the variable is not set, it returns `default`, or `()` if there is no default.
///
/// Allowed in: every phase.
fn env_var(name: ?, default: ?) -> ?;

/// `required_env(name)`
///
/// Returns an environment variable. It is an error if the variable is unset or empty.
///
/// Allowed in: every phase.
fn required_env(name: ?) -> ?;

/// `default(value, fallback)`
///
/// Returns `value`, or `fallback` if `value` is `()` or an empty string. Unlike in a template, `false` and 0 are kept.
///
/// Allowed in: every phase.
fn default(value: ?, fallback: ?) -> ?;

/// `from_yaml(text)`
///
/// Parses YAML. Text with several documents returns an array.
///
/// Allowed in: every phase.
fn from_yaml(text: ?) -> ?;

/// `to_yaml(data)`
///
/// Returns the data as YAML text.
///
/// Allowed in: every phase.
fn to_yaml(data: ?) -> ?;

/// `from_json(text)`
///
/// Parses JSON.
///
/// Allowed in: every phase.
fn from_json(text: ?) -> ?;

/// `to_json(data)`
///
/// Returns the data as JSON text.
///
/// Allowed in: every phase.
fn to_json(data: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?, argument4: ?) -> ?;

/// `merge(base, over, ...)`
///
/// Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are replaced.
///
/// Allowed in: every phase.
fn merge(base: ?, over: ?, argument3: ?, argument4: ?, argument5: ?) -> ?;

/// `secret(data)`
///
/// Returns `data`, and from then on hides each string in it from logs, errors and diffs.
///
/// Allowed in: every phase.
fn secret(data: ?) -> ?;

/// `join(array, separator)`
///
/// Joins the items into one string, as in `hosts.join(",")`.
///
/// Allowed in: every phase.
fn join(array: ?, separator: ?) -> ?;

/// `matches(text, pattern)`
///
/// Returns whether a regular expression in Go's syntax matches anywhere in the text, as in `name.matches("^[a-z]+$")`.
///
/// Allowed in: every phase.
fn matches(text: ?, pattern: ?) -> ?;

/// `sha256(text)`
///
/// Returns the SHA-256 of a string, in hexadecimal.
///
/// Allowed in: every phase.
fn sha256(text: ?) -> ?;

/// `b64enc(text)`
///
/// Encodes a string in base64.
///
/// Allowed in: every phase.
fn b64enc(text: ?) -> ?;

/// `b64dec(text)`
///
/// Decodes a string from base64. Unlike in a template, invalid input is an error.
///
/// Allowed in: every phase.
fn b64dec(text: ?) -> ?;

/// `semver_compare(range, version)`
///
/// Returns whether a version is in a range such as ">=1.2" or "~2.0".
///
/// Allowed in: every phase.
fn semver_compare(range: ?, version: ?) -> ?;

/// `render(path [, values])`
///
/// Renders a Go template as Helmfile would, with the map as `.Values`, and parses the result as YAML. A result with several documents returns an array.
///
/// Allowed in: every phase.
fn render(path: ?) -> ?;

/// `render(path [, values])`
///
/// Renders a Go template as Helmfile would, with the map as `.Values`, and parses the result as YAML. A result with several documents returns an array.
///
/// Allowed in: every phase.
fn render(path: ?, values: ?) -> ?;

/// `validate(value, schema)`
///
/// Checks a value against a JSON Schema, and returns it with the `default` of each property that is missing or `()`. In a library, the error points at the project's line that called the library. A function counts as an object.
///
/// Allowed in: every phase.
fn validate(value: ?, schema: ?) -> ?;

/// `sleep(length)`
///
/// Waits for a number of seconds, or for a duration such as "90s". Only code that receives a `ctx` may call it.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn sleep(length: ?) -> ?;

/// `ctx.release`
///
/// This is the release, as a map with the keys of a YAML release. It is `()` in a task, `on_start` and `on_finish`.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get release(ctx: ?) -> ?;

/// `ctx.values`
///
/// These are the environment's values in the release's file. In an environment's own values file, they are the layers before that file. For the release's own values, call `values(name)`.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get values(ctx: ?) -> ?;

/// `ctx.event`
///
/// This is the hook's event, or else "task", "values", "start" or "finish".
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get event(ctx: ?) -> ?;

/// `ctx.command`
///
/// This is the name of the command, such as "apply", "sync", "destroy" or "template".
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get command(ctx: ?) -> ?;

/// `ctx.error`
///
/// In `postsync`, `cleanup` and `on_finish`, this is the message of a failure. Otherwise it is `()`.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get error(ctx: ?) -> ?;

/// `ctx.changed`
///
/// This says whether the run changes the release. In `on_finish`, it says whether the run changed anything.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get changed(ctx: ?) -> ?;

/// `ctx.outputs`
///
/// These are the results of the tasks that the release or task needs, by name. Reading a missing result is an error.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get outputs(ctx: ?) -> ?;

/// `ctx.context`
///
/// This is the name of the context that `ctx.kube` and commands use, even if that is simply the current context.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get context(ctx: ?) -> ?;

/// `ctx.kube`
///
/// This is a client for the cluster of the release's own context.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get kube(ctx: ?) -> ?;

/// `ctx.manifests()`
///
/// Returns the release's rendered objects, with patches applied and without its CRDs.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn manifests(ctx: ?) -> ?;

/// `ctx.chart_crds()`
///
/// Returns the CRDs of the release's chart and its enabled subcharts, from `crds/` and from templates.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn chart_crds(ctx: ?) -> ?;

/// `ctx.exec(argv [, #{ stdin, env, dir, timeout, check }])`
///
/// Runs a program without a shell, with the release's context as the current one. It returns `stdout`, `text` (the trimmed stdout), `stderr`, `code` and `success`. A non-zero exit code is an error unless `check` is false.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn exec(ctx: ?, argv: ?) -> ?;

/// `ctx.exec(argv [, #{ stdin, env, dir, timeout, check }])`
///
/// Runs a program without a shell, with the release's context as the current one. It returns `stdout`, `text` (the trimmed stdout), `stderr`, `code` and `success`. A non-zero exit code is an error unless `check` is false.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn exec(ctx: ?, argv: ?, options: ?) -> ?;

/// `ctx.http(#{ url, method, headers, body, json, timeout, check })`
///
/// Sends one HTTP request. The default method is POST if there is a `body` or `json`, and otherwise GET. It returns `status`, `headers`, `body` and `json`. A status outside 200 to 299 is an error unless `check` is false.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn http(ctx: ?, options: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// Returns an object, or `()` if it does not exist. `kind` is written as for kubectl, and the default namespace is the release's. You can pass an object or `#{ kind, name, namespace }` instead of the three arguments.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get(kube: ?, kind: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// Returns an object, or `()` if it does not exist. `kind` is written as for kubectl, and the default namespace is the release's. You can pass an object or `#{ kind, name, namespace }` instead of the three arguments.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.get(kind, name [, namespace])`
///
/// Returns an object, or `()` if it does not exist. `kind` is written as for kubectl, and the default namespace is the release's. You can pass an object or `#{ kind, name, namespace }` instead of the three arguments.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn get(kube: ?, kind: ?, name: ?, namespace: ?) -> ?;

/// `ctx.kube.list(kind [, #{ namespace, all_namespaces, selector }])`
///
/// Returns an array of objects. `selector` is a Kubernetes label selector. You can pass a namespace's name instead of the options.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn list(kube: ?, kind: ?) -> ?;

/// `ctx.kube.list(kind [, #{ namespace, all_namespaces, selector }])`
///
/// Returns an array of objects. `selector` is a Kubernetes label selector. You can pass a namespace's name instead of the options.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn list(kube: ?, kind: ?, options: ?) -> ?;

/// `ctx.kube.logs(pod [, #{ namespace, container, tail, previous }])`
///
/// Returns a container's log as text. `tail` is a number of lines, and `previous: true` gives the log from before the latest restart. The values of the pod's Secrets are hidden in rrun's output.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn logs(kube: ?, pod: ?) -> ?;

/// `ctx.kube.logs(pod [, #{ namespace, container, tail, previous }])`
///
/// Returns a container's log as text. `tail` is a number of lines, and `previous: true` gives the log from before the latest restart. The values of the pod's Secrets are hidden in rrun's output.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn logs(kube: ?, pod: ?, options: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", the word "deleted", or a function of the object. Without it, the object only has to exist. You can pass an object or `#{ kind, name, namespace }` instead of `kind, name`, and a number of seconds instead of the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn wait_for(kube: ?, kind: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", the word "deleted", or a function of the object. Without it, the object only has to exist. You can pass an object or `#{ kind, name, namespace }` instead of `kind, name`, and a number of seconds instead of the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn wait_for(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", the word "deleted", or a function of the object. Without it, the object only has to exist. You can pass an object or `#{ kind, name, namespace }` instead of `kind, name`, and a number of seconds instead of the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn wait_for(kube: ?, kind: ?, name: ?, until: ?) -> ?;

/// `ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])`
///
/// Waits for an object and returns it. `until` is a condition such as "Ready" or "Available=False", the word "deleted", or a function of the object. Without it, the object only has to exist. You can pass an object or `#{ kind, name, namespace }` instead of `kind, name`, and a number of seconds instead of the options. The default timeout is the release's, or 5 minutes.
///
/// Allowed in: every phase that has a `ctx`, but not at the top level.
fn wait_for(kube: ?, kind: ?, name: ?, until: ?, options: ?) -> ?;

/// `ctx.kube.apply(objects [, #{ namespace, force, field_manager }])`
///
/// Applies objects server-side, and returns them as they are stored. It takes an object, an array of objects, or a file, folder or URL. A conflict with another field manager is an error unless `force` is true.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn apply(kube: ?, objects: ?) -> ?;

/// `ctx.kube.apply(objects [, #{ namespace, force, field_manager }])`
///
/// Applies objects server-side, and returns them as they are stored. It takes an object, an array of objects, or a file, folder or URL. A conflict with another field manager is an error unless `force` is true.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn apply(kube: ?, objects: ?, options: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Patches an existing object, which is named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic merge patch. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Patches an existing object, which is named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic merge patch. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?, patch: ?) -> ?;

/// `ctx.kube.patch(kind, name, patch [, #{ namespace, type }])`
///
/// Patches an existing object, which is named as for `get`, and returns it. A map is a JSON merge patch, in which `()` removes a key, or with `type: "strategic"` a strategic merge patch. An array is a JSON patch.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn patch(kube: ?, kind: ?, name: ?, patch: ?, options: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, which is named as for `get`, and returns whether it existed. It does not wait for the deletion to finish.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, which is named as for `get`, and returns whether it existed. It does not wait for the deletion to finish.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?, name: ?) -> ?;

/// `ctx.kube.delete(kind, name [, namespace])`
///
/// Deletes an object, which is named as for `get`, and returns whether it existed. It does not wait for the deletion to finish.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn delete(kube: ?, kind: ?, name: ?, namespace: ?) -> ?;

/// `ctx.kube.label_namespace(name, labels)`
///
/// Sets labels on a namespace, and creates the namespace if it is missing. `()` removes a label, and all other labels stay.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn label_namespace(kube: ?, name: ?, labels: ?) -> ?;

/// `ctx.kube.annotate_namespace(name, annotations)`
///
/// Sets annotations on a namespace, in the same way as `label_namespace` sets labels.
///
/// Allowed in: preapply, presync, postsync, preuninstall, postuninstall, tasks, on_start, on_finish.
fn annotate_namespace(kube: ?, name: ?, annotations: ?) -> ?;

/// `ctx.kube.install_crds(source)`
///
/// Applies the CRDs of a file, folder, URL or array server-side and unchanged, waits until they are Established, and returns their names.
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
/// Fails unless the two values are equal, and shows how they differ.
///
/// Allowed in: every phase.
fn assert_eq(actual: ?, expected: ?) -> ?;

/// `assert_eq(actual, expected [, message])`
///
/// Fails unless the two values are equal, and shows how they differ.
///
/// Allowed in: every phase.
fn assert_eq(actual: ?, expected: ?, message: ?) -> ?;

/// `assert_fails(|| ... [, text])`
///
/// Fails unless the function raises an error whose message contains `text`. It returns the message.
///
/// Allowed in: every phase.
fn assert_fails(function: ?) -> ?;

/// `assert_fails(|| ... [, text])`
///
/// Fails unless the function raises an error whose message contains `text`. It returns the message.
///
/// Allowed in: every phase.
fn assert_fails(function: ?, text: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that makes declarations. `values` work like `--state-values-set`, `variables` are the only ones that `env_var` sees, and `command` is "apply" by default.
///
/// Allowed in: tests.
fn load(script: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that makes declarations. `values` work like `--state-values-set`, `variables` are the only ones that `env_var` sees, and `command` is "apply" by default.
///
/// Allowed in: tests.
fn load(script: ?, environment: ?) -> ?;

/// `load(script [, environment] [, #{ values, variables, command }])`
///
/// Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a script or a helmfile, or a function that makes declarations. `values` work like `--state-values-set`, `variables` are the only ones that `env_var` sees, and `command` is "apply" by default.
///
/// Allowed in: tests.
fn load(script: ?, environment: ?, options: ?) -> ?;

/// `project.releases([selector])`
///
/// Returns the releases as maps, with all transforms applied.
///
/// Allowed in: tests.
fn releases(project: ?) -> ?;

/// `project.releases([selector])`
///
/// Returns the releases as maps, with all transforms applied.
///
/// Allowed in: tests.
fn releases(project: ?, selector: ?) -> ?;

/// `project.release(name)`
///
/// Returns one release, which is named as in `needs`. It is an error if there is no such release.
///
/// Allowed in: tests.
fn release(project: ?, name: ?) -> ?;

/// `project.values(name [, #{ outputs, answers }])`
///
/// Returns a release's values as one map, with its late values and without the chart's defaults.
///
/// Allowed in: tests.
fn values(project: ?, name: ?) -> ?;

/// `project.values(name [, #{ outputs, answers }])`
///
/// Returns a release's values as one map, with its late values and without the chart's defaults.
///
/// Allowed in: tests.
fn values(project: ?, name: ?, options: ?) -> ?;

/// `project.order()`
///
/// Returns the names of the releases and tasks, in the order in which they would run one at a time.
///
/// Allowed in: tests.
fn order(project: ?) -> ?;

/// `project.waits_for(name, other)`
///
/// Returns whether a release or task starts only after `other` is done, because of `needs` or the order of files.
///
/// Allowed in: tests.
fn waits_for(project: ?, name: ?, other: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release. With no name, the event is "start" or "finish". It returns the calls of `ctx` that the hooks would make, each as `#{ name, args }`, and executes none of them.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release. With no name, the event is "start" or "finish". It returns the calls of `ctx` that the hooks would make, each as `#{ name, args }`, and executes none of them.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?, name: ?) -> ?;

/// `project.fire(event [, name] [, #{ answers, outputs, changed, error }])`
///
/// Runs the script's hooks of an event for a release. With no name, the event is "start" or "finish". It returns the calls of `ctx` that the hooks would make, each as `#{ name, args }`, and executes none of them.
///
/// Allowed in: tests.
fn fire(project: ?, event: ?, name: ?, options: ?) -> ?;

/// `project.run_task(name [, #{ answers, outputs }])`
///
/// Runs a task in the same way as `fire` runs a hook, and returns its `result` and its `calls`.
///
/// Allowed in: tests.
fn run_task(project: ?, name: ?) -> ?;

/// `project.run_task(name [, #{ answers, outputs }])`
///
/// Runs a task in the same way as `fire` runs a hook, and returns its `result` and its `calls`.
///
/// Allowed in: tests.
fn run_task(project: ?, name: ?, options: ?) -> ?;

/// `project.namespaces()`
///
/// Returns the declared namespaces, each with `name`, `labels`, `annotations` and `kubeContext`.
///
/// Allowed in: tests.
fn namespaces(project: ?) -> ?;

/// `project.patch(name, object)`
///
/// Runs the patches on an object as if that release had rendered it. It returns the result, or `()` if a patch drops the object.
///
/// Allowed in: tests.
fn patch(project: ?, name: ?, object: ?) -> ?;

/// `project.judge(name, object)`
///
/// Patches an object as `project.patch` does, and then runs the policies on it. A refusal is an error.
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
    /// Declares environments of plain values, as `environments` does, and returns the chosen one's. One with `extends: "NAME"` starts from that one's values. The key `kubeContext` sets the environment's context, and is not inherited.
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
    /// Enforces one Pod Security level, and sets a stricter level for warnings and audit.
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
    /// Labels the namespace of each matching release before it is synced. Use it when the names are not known in advance.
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
    /// Does the same, but sends the body that the function `shape` builds from that map. If `shape` returns `()`, nothing is sent.
    ///
    /// Allowed in: the top level.
    fn webhook(url: ?, shape: ?) -> ?;

    /// `notify::send(ctx, url, body)`
    ///
    /// Posts `body` as JSON now. If that fails, it prints the reason and continues.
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
    /// Does the same for matching releases only.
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
    /// Does the same for matching releases only.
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
    /// Restricts environments to their contexts: `#{ production: ["prod-eu", "prod-us"] }`. In an environment that is listed, a release must name one of them, and nothing may go to another. In any other environment, nothing may go to one of them, even if it is the current context. This applies to releases, manifest sets, tasks, namespaces and hooks.
    ///
    /// Allowed in: the top level.
    fn allowed_contexts(contexts: ?) -> ?;

    /// `policies::containers(object)`
    ///
    /// Returns the containers of a Pod, or of any object that has a Pod template, including init containers.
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
    /// Does the same for matching releases only.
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
    /// Returns every combination of `axes`, as an array of maps.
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
    /// Returns a release's full name, as it is written in `needs`.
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
    /// Does the same before each matching release is synced. Use it for an object that comes from outside the project.
    ///
    /// Allowed in: the top level.
    fn before(selector: ?, kind: ?, name: ?, condition: ?) -> ?;

    /// `waits::rollout(ctx, name)`
    ///
    /// Waits until every replica of a Deployment is up to date and available, and the old ones are gone.
    ///
    /// Allowed in: every phase that has a `ctx`, but not at the top level.
    fn rollout(ctx: ?, name: ?) -> ?;

    /// `waits::job(ctx, name)`
    ///
    /// Waits until a Job is complete. One that fails is an error at once.
    ///
    /// Allowed in: every phase that has a `ctx`, but not at the top level.
    fn job(ctx: ?, name: ?) -> ?;

    /// `waits::crd(ctx, name)`
    ///
    /// Waits until a CRD, such as "certificates.cert-manager.io", is Established.
    ///
    /// Allowed in: every phase that has a `ctx`, but not at the top level.
    fn crd(ctx: ?, name: ?) -> ?;

    /// `waits::address(ctx, name)`
    ///
    /// Waits until a Service of the type LoadBalancer has an address, and returns its IP or host name.
    ///
    /// Allowed in: every phase that has a `ctx`, but not at the top level.
    fn address(ctx: ?, name: ?) -> ?;
}
