//go:build ldap

package logintest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

// slapdSettings are for Debian's package. They refuse a bind without TLS, and
// take one with an empty password as anonymous, as Active Directory does.
const slapdSettings = `
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload memberof
TLSCertificateFile %s
TLSCertificateKeyFile %s
security simple_bind=1
allow bind_anon_dn
database mdb
directory %s
dbnosync
suffix dc=shop
rootdn cn=root,dc=shop
rootpw root
overlay memberof
access to attrs=userPassword by anonymous auth by * none
access to * by users read by * none
`

const (
	people, groups = "ou=people,dc=shop", "ou=groups,dc=shop"

	// oddName is a real user's, and is full of what filters and DNs give a meaning.
	oddName = `o'd*(d),ou=x+\`
)

// slapd is a real OpenLDAP. Each user's password is "pass-" and the name.
type slapd struct {
	t                     *testing.T
	process               *os.Process
	startTLS, tls, caFile string
}

func personDN(name string) string { return "uid=" + ldap.EscapeDN(name) + "," + people }

func startSlapd(t *testing.T) *slapd {
	_, certFile, keyFile := testprovider.Certificate(t)
	dir, ports := t.TempDir(), testcluster.FreeAddrs(t)
	s := &slapd{t: t, startTLS: "ldap://" + ports.AMQP, tls: "ldaps://" + ports.HTTP, caFile: certFile}
	settings := filepath.Join(dir, "slapd.conf")
	check(t, os.WriteFile(settings, fmt.Appendf(nil, slapdSettings, certFile, keyFile, dir), 0o600))
	server := exec.Command("/usr/sbin/slapd", "-d", "none", "-f", settings, "-h", s.startTLS+" "+s.tls)
	var output strings.Builder
	server.Stderr = &output
	check(t, server.Start())
	s.process = server.Process
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if t.Failed() {
			t.Log(output.String())
		}
	})
	testcluster.Eventually(t, "slapd listens", func() error {
		conn, err := net.Dial("tcp", ports.HTTP)
		if err == nil {
			conn.Close()
		}
		return err
	})
	s.fill()
	return s
}

func (s *slapd) asRoot() *ldap.Conn {
	conn, err := ldap.DialURL(s.tls, ldap.DialWithTLSConfig(trusting(s.t, s.caFile)))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	check(s.t, conn.Bind("cn=root,dc=shop", "root"))
	return conn
}

func (s *slapd) fill() {
	root := s.asRoot()
	add := func(dn string, attributes map[string][]string) {
		request := ldap.NewAddRequest(dn, nil)
		for name, values := range attributes {
			request.Attribute(name, values)
		}
		check(s.t, root.Add(request))
	}
	add("dc=shop", map[string][]string{"objectClass": {"domain"}})
	add(people, map[string][]string{"objectClass": {"organizationalUnit"}})
	add(groups, map[string][]string{"objectClass": {"organizationalUnit"}})
	for _, name := range []string{"ann", "bob", "guest", "loner", "searcher", oddName} {
		add(personDN(name), map[string][]string{"objectClass": {"inetOrgPerson"}, "cn": {name}, "sn": {name}, "userPassword": {"pass-" + name}})
	}
	add("cn=ops,"+groups, map[string][]string{"objectClass": {"groupOfNames"}, "member": {personDN("ann")}})
	add("cn=apps,"+groups, map[string][]string{"objectClass": {"groupOfNames"}, "member": {personDN("bob"), personDN("guest"), personDN(oddName)}})
}
