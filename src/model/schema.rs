//! Every key of a helmfile.

use super::shape::Shape::{
    self, Any, Flag, Integer, LateValues, List, MapOf, OneOf, OneOrList, Text, Values,
};
use super::shape::{Fields, Record};

const TEXTS: Shape = List(&Text);
const MISSING_FILE_CONFIG: Shape = Shape::Record(&Record {
    name: "`missingFileHandlerConfig`",
    fields: &[&[("ignoreMissingGitBranch", Flag)]],
});

pub const STATE: Record = Record {
    name: "a helmfile",
    fields: &[&[
        ("helmBinary", Text),
        ("kustomizeBinary", Text),
        ("values", List(&Values)),
        ("environments", MapOf(&Shape::Record(&ENVIRONMENT))),
        ("bases", TEXTS),
        ("helmDefaults", Shape::Record(&HELM_DEFAULTS)),
        ("helmfiles", List(&Shape::TextOrRecord("path", &NESTED_FILE))),
        ("kubeContext", Text),
        ("namespace", Text),
        ("chart", Text),
        ("repositories", List(&Shape::Record(&REPOSITORY))),
        ("commonLabels", MapOf(&Text)),
        ("releases", List(&Shape::Record(&RELEASE))),
        ("apiVersions", TEXTS),
        ("kubeVersion", Text),
        ("hooks", List(&Shape::Record(&HOOK))),
        ("templates", MapOf(&Shape::Record(&RELEASE))),
        ("defaultInherit", OneOrList(&Text)),
        ("missingFileHandler", Text),
        ("missingFileHandlerConfig", MISSING_FILE_CONFIG),
        ("lockFilePath", Text),
        // Only for Helmfile's `doctor`.
        ("llm", Any),
        // `build` writes these two, and its output must load again.
        ("filepath", Text),
        ("renderedvalues", Any),
    ]],
};

pub const ENVIRONMENT: Record = Record {
    name: "an environment",
    fields: &[&[
        ("values", List(&Values)),
        ("defaults", List(&Values)),
        ("secrets", TEXTS),
        ("kubeContext", Text),
        ("mergeStrategy", OneOf(&["override", "fallback"])),
        ("missingFileHandler", Text),
        ("missingFileHandlerConfig", MISSING_FILE_CONFIG),
    ]],
};

const INHERITABLE: &[&str] = &[
    "repositories",
    "helmDefaults",
    "commonLabels",
    "apiVersions",
    "kubeVersion",
    "templates",
    "environments",
];

pub const NESTED_FILE: Record = Record {
    name: "an entry of `helmfiles`",
    fields: &[&[
        ("path", Text),
        ("selectors", TEXTS),
        ("selectorsInherited", Flag),
        ("values", List(&Values)),
        ("inherits", List(&OneOf(INHERITABLE))),
    ]],
};

pub const REPOSITORY: Record = Record {
    name: "a repository",
    fields: &[&[
        ("name", Text),
        ("url", Text),
        ("caFile", Text),
        ("certFile", Text),
        ("keyFile", Text),
        ("username", Text),
        ("password", Text),
        ("registryConfig", Text),
        ("managed", Text),
        ("oci", Flag),
        ("verify", Flag),
        ("keyring", Text),
        ("passCredentials", Flag),
        ("skipTLSVerify", Flag),
        ("plainHttp", Flag),
    ]],
};

pub const HOOK: Record = Record {
    name: "a hook",
    fields: &[&[
        ("name", Text),
        ("events", TEXTS),
        ("command", Text),
        ("args", TEXTS),
        ("showlogs", Flag),
        ("kubectlApply", MapOf(&Text)),
        ("script", Text),
    ]],
};

/// The keys that a release and `helmDefaults` share.
const SETTINGS: Fields = &[
    ("kubeContext", Text),
    ("verify", Flag),
    ("keyring", Text),
    ("enableDNS", Flag),
    ("skipSchemaValidation", Flag),
    ("devel", Flag),
    ("wait", Flag),
    ("waitRetries", Integer),
    ("waitForJobs", Flag),
    ("timeout", Integer),
    ("recreatePods", Flag),
    ("force", Flag),
    ("forceConflicts", Flag),
    ("atomic", Flag),
    ("rollbackOnFailure", Flag),
    ("serverSide", OneOf(&["true", "false", "auto"])),
    ("cleanupOnFail", Flag),
    ("historyMax", Integer),
    ("createNamespace", Flag),
    ("skipDeps", Flag),
    ("skipRefresh", Flag),
    ("reuseValues", Flag),
    ("postRenderer", Text),
    ("postRendererArgs", TEXTS),
    ("cascade", Text),
    ("suppressOutputLineRegex", TEXTS),
    ("disableAutoDetectedKubeVersionForDiff", Flag),
    ("disableValidation", Flag),
    ("disableOpenAPIValidation", Flag),
    ("insecureSkipTLSVerify", Flag),
    ("plainHttp", Flag),
    ("deleteWait", Flag),
    ("deleteTimeout", Integer),
    ("syncReleaseLabels", Flag),
    ("takeOwnership", Flag),
    ("trackMode", OneOf(&["helm", "helm-legacy", "kubedog"])),
    ("helmStuckGrace", Integer),
];

pub const HELM_DEFAULTS: Record = Record {
    name: "`helmDefaults`",
    fields: &[
        SETTINGS,
        &[
            ("args", TEXTS),
            ("diffArgs", TEXTS),
            ("syncArgs", TEXTS),
            ("templateArgs", TEXTS),
            ("skipCRDs", Flag),
        ],
    ],
};

const SET: Shape = List(&Shape::Record(&Record {
    name: "an entry of `set`",
    fields: &[&[("name", Text), ("value", Text), ("file", Text), ("values", List(&Any))]],
}));

const INHERIT: Record = Record {
    name: "an entry of `inherit`",
    fields: &[&[
        ("template", Text),
        (
            "except",
            List(&OneOf(&[
                "labels",
                "values",
                "valuesTemplate",
                "set",
                "setTemplate",
                "setString",
                "secrets",
            ])),
        ),
    ]],
};

const DEPENDENCY: Record =
    Record { name: "a dependency", fields: &[&[("chart", Text), ("version", Text), ("alias", Text)]] };

const TRACKED_RESOURCE: Record =
    Record { name: "a tracked resource", fields: &[&[("kind", Text), ("name", Text), ("namespace", Text)]] };

pub const RELEASE: Record = Record {
    name: "a release",
    fields: &[
        &[
            ("name", Text),
            ("namespace", Text),
            ("chart", Text),
            ("chartPath", Text),
            ("directory", Text),
            ("version", Text),
            ("description", Text),
            ("labels", MapOf(&Text)),
            ("needs", TEXTS),
            ("installed", Flag),
            ("continueOnError", Flag),
            ("condition", Text),
            ("values", List(&LateValues)),
            ("secrets", List(&Values)),
            ("set", SET),
            ("setString", SET),
            ("env", SET),
            ("valuesPathPrefix", Text),
            ("hooks", List(&Shape::Record(&HOOK))),
            ("inherit", OneOrList(&Shape::Record(&INHERIT))),
            ("valuesTemplate", List(&Values)),
            ("setTemplate", SET),
            ("verifyTemplate", Text),
            ("waitTemplate", Text),
            ("installedTemplate", Text),
            ("conditionTemplate", Text),
            ("missingFileHandler", Text),
            ("missingFileHandlerConfig", MISSING_FILE_CONFIG),
            ("updateStrategy", OneOf(&["reinstallIfForbidden"])),
            ("disableValidationOnInstall", Flag),
            ("suppressDiff", Flag),
            ("unitTests", TEXTS),
            ("apiVersions", TEXTS),
            ("kubeVersion", Text),
            ("dependencies", List(&Shape::Record(&DEPENDENCY))),
            ("jsonPatches", List(&Values)),
            ("strategicMergePatches", List(&Values)),
            ("transformers", List(&Values)),
            ("adopt", TEXTS),
            ("forceGoGetter", Flag),
            ("forceNamespace", Text),
            ("trackTimeout", Integer),
            ("trackLogs", Flag),
            ("trackFailedLogs", Flag),
            ("trackKinds", TEXTS),
            ("skipKinds", TEXTS),
            ("trackResources", List(&Shape::Record(&TRACKED_RESOURCE))),
            ("trackFailOnError", Flag),
            ("kubedogQPS", Any),
            ("kubedogBurst", Integer),
            // rrun's own.
            ("crds", OneOf(&["auto", "create", "upgrade", "skip"])),
        ],
        SETTINGS,
    ],
};

/// Whether Helmfile tells this key of a release, when it is absent, from false, 0 or empty text.
pub fn is_optional(key: &str) -> bool {
    match RELEASE.shape_of(key) {
        Some(Flag) => !matches!(key, "insecureSkipTLSVerify" | "plainHttp" | "forceGoGetter"),
        Some(Integer) => true,
        Some(Text) => {
            matches!(key, "missingFileHandler" | "postRenderer" | "cascade") || key.ends_with("Template")
        }
        _ => matches!(key, "kubedogQPS" | "serverSide"),
    }
}
