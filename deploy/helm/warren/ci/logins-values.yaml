oauth:
  issuer: https://login.example/realms/shop
  resourceServerId: rabbitmq
  clientId: warren-ui
  caSecret: provider-ca
  clientSecret: ui-client
ldap:
  urls: [ldaps://ldap.example]
  caSecret: directory-ca
  bindPasswordSecret: directory
  groups:
    cn=ops,dc=example: [tag:administrator, "read:%2F/*"]
proxyProtocol:
  from: [10.0.0.0/24]
  listeners: [amqp]
settings:
  login-order: [oauth, ldap, internal]
  oauth-verify-audience: false
  oauth-scope-aliases: ["auditor -> rabbitmq.tag:monitoring"]
  ldap-bind-dn: cn=warren,dc=example
  ldap-user-base: ou=people,dc=example
  ldap-cache-time: off
