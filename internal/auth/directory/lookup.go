package directory

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"github.com/warren-broker/warren/internal/auth"
)

const (
	memberOf     = "memberOf"
	noAttributes = "1.1" // asks a search for the DNs alone
)

// nameAttribute finds the attributes that a filter or a DN compares with the user's name.
var nameAttribute = regexp.MustCompile(`([\w-]+)=` + regexp.QuoteMeta(usernameVariable))

// account is what the directory knows of a user.
type account struct {
	name, dn string
	groups   []string
}

// lookup is one login's talk with the server. It always begins with a bind,
// since the connection may still be bound as the user before.
type lookup struct {
	*Config
	conn *ldap.Conn
	user string
}

func (l lookup) logIn(password string) (account, error) {
	entry, err := l.authenticate(password)
	if err != nil {
		return account{}, err
	}
	found := account{name: l.spelling(entry), dn: entry.DN, groups: entry.GetEqualFoldAttributeValues(memberOf)}
	if l.GroupBase != "" {
		found.groups, err = l.searchGroups(found)
	}
	return found, err
}

// authenticate returns the user's entry, and leaves the connection bound for further searches.
func (l lookup) authenticate(password string) (*ldap.Entry, error) {
	if l.UserDN == "" {
		if err := l.bindForSearch(); err != nil {
			return nil, err
		}
		entry, err := l.searchUser()
		if err != nil {
			return nil, err
		}
		return entry, l.tryPassword(entry.DN, password)
	}
	dn := strings.ReplaceAll(l.UserDN, usernameVariable, ldap.EscapeDN(l.user))
	if err := l.tryPassword(dn, password); err != nil {
		return nil, err
	}
	if l.UserBase != "" { // Active Directory binds by name@domain, which is no DN
		return l.searchUser()
	}
	entries, err := l.search(dn, ldap.ScopeBaseObject, "(objectClass=*)", l.userAttributes())
	if err != nil && !ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, err
	}
	if len(entries) == 0 { // users need not be allowed to read their own entries
		return &ldap.Entry{DN: dn}, nil
	}
	return entries[0], nil
}

func (l lookup) tryPassword(dn, password string) error {
	err := l.conn.Bind(dn, password)
	if ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInvalidDNSyntax, ldap.LDAPResultNoSuchObject,
		ldap.LDAPResultInappropriateAuthentication, ldap.LDAPResultUnwillingToPerform, ldap.LDAPResultConstraintViolation) {
		return auth.Refuse("the server refused the bind as %q: %v", dn, err)
	}
	if err != nil {
		return fmt.Errorf("bind as the user: %w", err)
	}
	if l.BindDN == "" {
		return nil
	}
	return l.bindForSearch()
}

func (l lookup) bindForSearch() error {
	_, err := l.conn.SimpleBind(&ldap.SimpleBindRequest{Username: l.BindDN, Password: l.BindPassword, AllowEmptyPassword: l.BindDN == ""})
	if err != nil {
		return fmt.Errorf("bind as ldap-bind-dn %q: %w", l.BindDN, err)
	}
	return nil
}

func (l lookup) searchUser() (*ldap.Entry, error) {
	filter := strings.ReplaceAll(l.UserFilter, usernameVariable, ldap.EscapeFilter(l.user))
	entries, err := l.search(l.UserBase, ldap.ScopeWholeSubtree, filter, l.userAttributes())
	if err != nil {
		return nil, err
	}
	if len(entries) != 1 {
		return nil, auth.Refuse("%d entries below %q match %s, and one must", len(entries), l.UserBase, filter)
	}
	return entries[0], nil
}

func (l lookup) searchGroups(of account) (groups []string, err error) {
	filter := strings.NewReplacer(usernameVariable, ldap.EscapeFilter(of.name), dnVariable, ldap.EscapeFilter(of.dn)).Replace(l.GroupFilter)
	entries, err := l.search(l.GroupBase, ldap.ScopeWholeSubtree, filter, []string{noAttributes})
	for _, entry := range entries {
		groups = append(groups, entry.DN)
	}
	return groups, err
}

func (l lookup) search(base string, scope int, filter string, attributes []string) ([]*ldap.Entry, error) {
	result, err := l.conn.Search(&ldap.SearchRequest{BaseDN: base, Scope: scope, Filter: filter, Attributes: attributes})
	if err != nil {
		return nil, fmt.Errorf("search below %q: %w", base, err)
	}
	return result.Entries, nil
}

func (l lookup) userAttributes() []string { return append(l.nameAttributes(), memberOf) }

func (l lookup) nameAttributes() (attributes []string) {
	for _, match := range nameAttribute.FindAllStringSubmatch(l.UserDN+" "+l.UserFilter, -1) {
		attributes = append(attributes, match[1])
	}
	return attributes
}

// spelling is the user's name as the entry has it. A server ignores case and
// extra spaces, and "ALICE " must not get other queues by {username} than "alice".
func (l lookup) spelling(entry *ldap.Entry) string {
	typed := strings.Join(strings.Fields(l.user), " ")
	for _, attribute := range l.nameAttributes() {
		for _, value := range entry.GetEqualFoldAttributeValues(attribute) {
			if strings.EqualFold(value, typed) {
				return value
			}
		}
	}
	return typed
}
