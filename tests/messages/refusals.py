"""Refusals written for these tests, and the wrappers in which they arrive."""

# Each is a cause and the API server's text.
REFUSALS = [
    ("webhook_denied", 'admission webhook "gate.example.org" denied the request: exceeded quota: of patience'),
    ("webhook_denied", 'admission webhook "gate.example.org" denied the request:\n\nfailed calling webhook "next"'),
    ("webhook_denied", 'admission webhook "gate.example.org" denied the request: 0/3 nodes are available: 3 HostName'),
    ("webhook_denied", 'admission webhook "gate.example.org" denied the request without explanation'),
    (
        "webhook_unavailable",
        'Internal error occurred: failed calling webhook "mesh.example.org": Pod "a" is invalid: x',
    ),
    ("webhook_unavailable", 'Internal error occurred: failed calling admission webhook "mesh.example.org": EOF'),
    (
        "request_above_limit",
        'Pod "ledger" is invalid: [spec.hostname: Invalid value: "_": no, spec.initContainers[1].resources.requests: '
        'Invalid value: "1500m": must be less than or equal to cpu limit of 1]',
    ),
    ("quota_requires_resources", 'pods "ledger" is forbidden: failed quota: books: must specify limits.cpu for: app'),
    ("quota_requires_resources", 'Pod "l" is forbidden: memory is limited by quota, must make explicit request.'),
    (
        "quota_exceeded",
        'pods "ledger" is forbidden: exceeded quota: books, requested: pods=1, used: pods=9, limited: pods=9',
    ),
    ("quota_exceeded", 'Pod "ledger" is forbidden: memory quota is 1Gi, current usage is 1Gi, requesting 5Mi.'),
    ("quota_exceeded", "insufficient quota to match these scopes: [{PriorityClass In [urgent]}]"),
    ("limit_range", 'pods "ledger" is forbidden: minimum cpu usage per Container is 50m, but request is 10m'),
    (
        "limit_range",
        'pods "l" is forbidden: memory max limit to request ratio per Pod is 3, but no request is specified',
    ),
    (
        "pod_security",
        'pods "ledger" is forbidden: violates PodSecurity "baseline:v1.30": host namespaces (hostPID=true), '
        'privileged (containers "app", "tap" must not set securityContext.privileged=true)',
    ),
    ("pod_security", 'pods "ledger" is forbidden: PodSecurityPolicy: no providers available to validate pod request'),
    (
        "pod_security",
        'pods "ledger" is forbidden: unable to validate against any security context constraint: '
        '[provider "wide": Forbidden: not usable by user or serviceaccount, spec.hostIPC: Invalid value: true: no]',
    ),
    (
        "service_account_missing",
        'pods "ledger" is forbidden: error looking up service account books/clerk: serviceaccount "clerk" not found',
    ),
    (
        "service_account_missing",
        "service account books/clerk was not found, retry after the service account is created",
    ),
    (
        "namespace_terminating",
        'pods "l" is forbidden: unable to create new content in namespace books because it is being terminated',
    ),
    ("class_missing", 'pods "ledger" is forbidden: no PriorityClass with name urgent was found'),
    ("class_missing", 'pods "ledger" is forbidden: pod rejected: RuntimeClass "sandbox" not found'),
    ("invalid_spec", 'Pod "ledger" is invalid: spec.containers[1].image: Required value'),
    ("invalid_spec", 'Pod "l" is invalid: spec.priority: Invalid value: 11: must be less than or equal to 10'),
    ("other", 'pods "ledger" is forbidden: status unknown for quota: books'),
    (
        "other",
        "pods \"l\" is forbidden: ValidatingAdmissionPolicy 'cap' with binding 'all' denied request: exceeded quota: x",
    ),
]

WRAPPERS = [
    "{}",
    "(combined from similar events): Error creating: {}",
    "create Pod ledger-0 in StatefulSet ledger failed error: {}",
    'Error from server (Forbidden): error when creating "ledger.yaml": {}',
    "Invalid TaskSpec: {}",
    '1 error occurred:\n\t* failed to create task run pod "audit": {}. Maybe invalid TaskSpec\n\n',
    "TaskRun Pod exceeded available resources: {}",
    "  Warning  FailedCreate  4m (x9 over 1h)  replicaset-controller  Error creating: {}",
]
