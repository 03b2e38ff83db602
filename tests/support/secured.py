"""A broker with TLS, SASL and ACLs, whose certificates and passwords last for one test run."""

import secrets

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from tests.support.broker import Broker
from tests.support.cache import run
from tests.support.topics import free_port

USERS = ("admin", "alice", "bob")
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


class SecuredBroker(Broker):
    """`bootstrap` is plaintext and may do anything; `ssl_bootstrap` and `sasl_bootstrap` ask who you are.

    Every user has a password and a client certificate. `admin` may do anything, `alice` and `bob` nothing
    until `allow` says so.
    """

    def __init__(self, properties=None):
        super().__init__()
        self.ssl_bootstrap = f"127.0.0.1:{free_port()}"
        self.sasl_bootstrap = f"127.0.0.1:{free_port()}"
        self.passwords = {user: secrets.token_hex(12) for user in USERS}
        self.ca_path = self.directory / "broker.crt"
        for name in ("broker", *USERS):
            self._make_certificate(name)
        for user, password in self.passwords.items():
            for mechanism in SCRAM:
                self._format_options += ["--add-scram", f"{mechanism}=[name={user},password={password}]"]

        accounts = " ".join(f'user_{user}="{password}"' for user, password in self.passwords.items())
        modules = {
            "PLAIN": f"org.apache.kafka.common.security.plain.PlainLoginModule required {accounts};",
            **dict.fromkeys(SCRAM, "org.apache.kafka.common.security.scram.ScramLoginModule required;"),
        }
        self.properties["listeners"] += f",SSL://{self.ssl_bootstrap},SASL_SSL://{self.sasl_bootstrap}"
        self.properties |= {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:admin",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._concatenate("keystore.pem", ["broker.key", "broker.crt"]),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self._concatenate("truststore.pem", [f"{u}.crt" for u in USERS]),
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(modules),
            **{f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": m for name, m in modules.items()},
            **(properties or {}),
        }

    def client_config(self, mechanism, user="admin"):
        """librdkafka settings that sign in by "SSL" (a client certificate), "PLAIN" or one of SCRAM."""
        if mechanism == "SSL":
            return {
                "bootstrap.servers": self.ssl_bootstrap,
                "security.protocol": "SSL",
                "ssl.ca.location": str(self.ca_path),
                "ssl.certificate.location": str(self.directory / f"{user}.crt"),
                "ssl.key.location": str(self.directory / f"{user}.key"),
            }
        return {
            "bootstrap.servers": self.sasl_bootstrap,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.ca_path),
            "sasl.mechanism": mechanism,
            "sasl.username": user,
            "sasl.password": self.passwords[user],
        }

    def allow(self, user, resource, name, *operations, prefixed=False):
        """Add ACLs, as in `allow("alice", "topic", "scores", "read", "describe")`.

        `resource` is "topic", "group", "transactional_id" or "broker" (the cluster, named "kafka-cluster").
        """
        bindings = [
            AclBinding(
                ResourceType[resource.upper()],
                name,
                ResourcePatternType.PREFIXED if prefixed else ResourcePatternType.LITERAL,
                f"User:{user}",
                "*",
                AclOperation[operation.upper()],
                AclPermissionType.ALLOW,
            )
            for operation in operations
        ]
        admin = AdminClient({"bootstrap.servers": self.bootstrap})
        for created in admin.create_acls(bindings).values():
            created.result()

    def _make_certificate(self, name):
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"),
            *("-keyout", self.directory / f"{name}.key", "-out", self.directory / f"{name}.crt"),
        )

    def _concatenate(self, name, parts):
        path = self.directory / name
        path.write_text("".join((self.directory / part).read_text() for part in parts))
        return path
