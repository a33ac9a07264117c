"""This module names those of Kubernetes' own kinds that several packages use."""

from ebbtide.watchers.resources import Resource

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
PODS = Resource("", "v1", "pods", "Pod")
SECRETS = Resource("", "v1", "secrets", "Secret")

_RBAC, _AUTHENTICATION, _AUTHORIZATION = (
    f"{name}.k8s.io" for name in ("rbac.authorization", "authentication", "authorization")
)
ROLES = Resource(_RBAC, "v1", "roles", "Role")
ROLE_BINDINGS = Resource(_RBAC, "v1", "rolebindings", "RoleBinding")
CLUSTER_ROLES = Resource(_RBAC, "v1", "clusterroles", "ClusterRole", False)
TOKEN_REVIEWS = Resource(_AUTHENTICATION, "v1", "tokenreviews", "TokenReview", False)
ACCESS_REVIEWS = Resource(
    _AUTHORIZATION, "v1", "subjectaccessreviews", "SubjectAccessReview", False
)
OWN_ACCESS_REVIEWS = Resource(
    _AUTHORIZATION, "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", False
)
