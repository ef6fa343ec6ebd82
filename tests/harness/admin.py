"""A plain client that shares no code with the service, so that it can check it."""

import json
import subprocess
from urllib.parse import urlencode

import urllib3

from tests.harness.waiting import eventually

SERVICE_USER = "system:serviceaccount:trial-watcher:trial-watcher"
JOB_VERBS = ["get", "list", "watch", "create", "patch", "delete"]
# Enough to outlast a restart of the API server.
_PATIENT = urllib3.Retry(
    100, allowed_methods=None, status_forcelist=[429, 503], backoff_factor=0.1, backoff_max=0.5
)


class HttpError(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


class Collection:
    """One resource in one namespace."""

    def __init__(self, admin, path):
        self._admin = admin
        self.path = path

    def create(self, manifest):
        return self._admin.request("POST", self.path, manifest)

    def get(self, name):
        try:
            return self._admin.request("GET", f"{self.path}/{name}")
        except HttpError as error:
            if error.code == 404:
                return None
            raise

    def list(self, selector=""):
        return self._admin.request("GET", self.path, labelSelector=selector)["items"]

    def names(self, selector=""):
        return sorted(item["metadata"]["name"] for item in self.list(selector))

    def wait(self, name):
        return eventually(lambda: self.get(name), what=f"for {self.path}/{name}")

    def wait_gone(self, name):
        eventually(lambda: self.get(name) is None, what=f"for {self.path}/{name} to go")

    def patch(self, name, change, subresource="", manager="test"):
        path = "/".join(filter(None, [self.path, name, subresource]))
        kind = "json-patch" if isinstance(change, list) else "merge-patch"
        return self._admin.request("PATCH", path, change, f"application/{kind}+json", fieldManager=manager)

    def set_status(self, name, status, manager="test"):
        return self.patch(name, {"status": status}, "status", manager)

    def delete(self, name="", **options):
        """One object, or all of them."""
        path = f"{self.path}/{name}" if name else self.path
        return self._admin.request("DELETE", path, {"propagationPolicy": "Background", **options})


class Admin:
    def __init__(self, cluster):
        self.cluster = cluster
        self._pool = urllib3.PoolManager(ca_certs=str(cluster.ca_file), maxsize=8)
        self.crds = self.collection("apiextensions.k8s.io/v1", "customresourcedefinitions")
        self.cluster_roles = self.collection("rbac.authorization.k8s.io/v1", "clusterroles")
        self.namespaces = self.collection("v1", "namespaces")

    def request(self, method, path, body=None, content_type="application/json", **query):
        response = self._pool.request(
            method,
            f"{self.cluster.server}{path}?{urlencode(query)}",
            body=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self.cluster.admin_token}", "Content-Type": content_type},
            retries=_PATIENT,
            timeout=60,
        )
        if response.status >= 400:
            raise HttpError(response.status, response.data.decode())
        is_json = response.headers.get("Content-Type") == "application/json"
        return json.loads(response.data) if is_json else response.data.decode()

    def kubectl(self, *arguments, stdin=None, check=True):
        cache = self.cluster.directory / "kubectl-cache"
        command = [self.cluster.kubectl, f"--kubeconfig={self.cluster.kubeconfig}", f"--cache-dir={cache}"]
        done = subprocess.run([*command, *arguments], input=stdin, text=True, capture_output=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def collection(self, api_version, plural, namespace=""):
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        return Collection(
            self, f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"
        )

    def create_namespace(self, name):
        self.namespaces.create({"metadata": {"name": name}})
        self.collection("v1", "serviceaccounts", name).wait("default")

    def install_crd(self, crd):
        self.crds.create(crd)
        self.wait_established(crd["metadata"]["name"])

    def wait_established(self, name):
        def established():
            conditions = self.crds.get(name)["status"].get("conditions") or []
            return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)

        eventually(established, what=f"for {name}")

    def remove_crd(self, name):
        if self.crds.get(name):
            self.crds.delete(name)
            self.crds.wait_gone(name)

    def service_token(self, **spec):
        path = "/api/v1/namespaces/trial-watcher/serviceaccounts/trial-watcher/token"
        return self.request("POST", path, {"spec": {"expirationSeconds": 7200, **spec}})["status"]["token"]

    def viewer_token(self, namespace):
        """Of an account that may read the namespace's Experiments and Trials, and nothing else."""
        return self.user_token(namespace, "viewer", "trial-watcher-viewer")

    def user_token(self, namespace, name, *roles):
        """Of a new account that has these ClusterRoles in the namespace."""
        self.kubectl("-n", namespace, "create", "serviceaccount", name)
        for role in roles:
            self.bind(namespace, name, role)
        return self.kubectl("-n", namespace, "create", "token", name).stdout.strip()

    def bind(self, namespace, account, role):
        subject = f"--clusterrole={role}", f"--serviceaccount={namespace}:{account}"
        self.kubectl("-n", namespace, "create", "rolebinding", f"{account}-{role}", *subject)

    def service_may(self, verb, group, resource, namespace=""):
        resource, _, subresource = resource.partition("/")
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        review = {
            "spec": {"user": SERVICE_USER, "resourceAttributes": {**attributes, "namespace": namespace}}
        }
        answer = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return answer["status"]["allowed"]

    def grant(self, group, plural, verbs=JOB_VERBS):
        """Give the service rights on a kind as an administrator would, and return the role's name."""
        role = {
            "metadata": {
                "generateName": "test-",
                "labels": {"trial-watcher/aggregate-to-controller": "true"},
            },
            "rules": [{"apiGroups": [group], "resources": [plural], "verbs": verbs}],
        }
        name = self.cluster_roles.create(role)["metadata"]["name"]
        eventually(lambda: all(self.service_may(verb, group, plural) for verb in verbs))
        return name
