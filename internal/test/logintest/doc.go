// Package logintest tests logins by OAuth and LDAP, and the PROXY protocol, on
// real nodes. The tests with OpenLDAP need the build tag ldap.
package logintest
