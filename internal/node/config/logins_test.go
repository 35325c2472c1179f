package config

import (
	"maps"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func loadLogins(environment []string, args ...string) (*Config, error) {
	set := new(pflag.FlagSet)
	flags := AddFlags(set)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	return flags.Load(environment)
}

func TestRulesComeByLineOrByFlag(t *testing.T) {
	base := []string{"WARREN_LDAP_URLS=ldaps://a", "WARREN_LDAP_USER_BASE=dc=a"}
	byLine, lineErr := loadLogins(append(base, "WARREN_LDAP_GROUPS=cn=a,dc=b -> tag:x\r\n\r\ncn=a,dc=b->read:*/*\r\n"))
	byFlag, flagErr := loadLogins(base, "--ldap-groups", "cn=a,dc=b -> tag:x", "--ldap-groups", "cn=a,dc=b -> read:*/*")
	if lineErr != nil || flagErr != nil {
		t.Fatal(lineErr, flagErr)
	}
	for _, c := range []*Config{byLine, byFlag} {
		if got := c.Logins.LDAP.Groups; !maps.Equal(got, map[string]string{"cn=a,dc=b": "tag:x read:*/*"}) {
			t.Errorf("got %q", got)
		}
	}
}

func TestMistakesInLoginSettingsAreNamed(t *testing.T) {
	for args, reason := range map[string]string{
		"--oauth-issuer https://a":                 "needs oauth-resource-server-id",
		"--oauth-resource-server-id a":             "needs oauth-issuer",
		"--ldap-urls ldaps://a":                    "needs ldap-user-dn",
		"--ldap-urls ldaps://a --ldap-user-base b": "needs ldap-groups",
		"--ldap-groups cn=a":                       "must have the form",
		"--login-order ldap":                       "nobody could log in",
		"--login-order internal,pam":               "not one of",
		"--proxy-protocol-from balancer":           "neither an IP address",
	} {
		if _, err := loadLogins(nil, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: want %q, got %v", args, reason, err)
		}
	}
}
