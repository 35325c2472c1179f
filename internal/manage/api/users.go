package api

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var userRoutes = []route{
	{"GET", "users", administrator, (*request).listUsers},
	{"GET", "users/without-permissions", administrator, (*request).listUsersWithoutPermissions},
	{"GET", "users/{user}", administrator, (*request).getUser},
	{"PUT", "users/{user}", administrator, (*request).putUser},
	{"DELETE", "users/{user}", administrator, (*request).deleteUser},
}

var userFields = listing.Fields[definitions.User]{
	field("name", func(u *definitions.User) any { return u.Name }),
	field("password_hash", func(u *definitions.User) any { return u.PasswordHash }),
	field("hashing_algorithm", func(u *definitions.User) any { return u.HashingAlgorithm }),
	field("tags", func(u *definitions.User) any { return u.Tags }),
	field("limits", func(u *definitions.User) any { return u.Limits }),
}

func (r *request) listUsers() error {
	return sendList(r, userFields, mapped(slices.Values(paged.Read(r.Broker, command.View.Users)), definitions.UserOf))
}

func (r *request) listUsersWithoutPermissions() error {
	permitted := map[string]bool{}
	for p := range inVHosts(r, command.View.Permissions) {
		permitted[p.User] = true
	}
	users := filtered(slices.Values(paged.Read(r.Broker, command.View.Users)), func(u command.UserInfo) bool { return !permitted[u.Name] })
	return sendList(r, userFields, mapped(users, definitions.UserOf))
}

// pathUser is the user that the path names.
func (r *request) pathUser() (command.UserInfo, bool) {
	return paged.Find(r.Broker, func(v command.View) (command.UserInfo, bool) { return v.User(r.path["user"]) })
}

// checkPathUser passes a route without {user} too.
func (r *request) checkPathUser() error {
	if _, found := r.pathUser(); !found && r.path["user"] != "" {
		return errNotFound
	}
	return nil
}

func (r *request) getUser() error {
	user, found := r.pathUser()
	if !found {
		return errNotFound
	}
	return sendObject(r, userFields, definitions.UserOf(user))
}

func (r *request) putUser() error {
	var entry definitions.User
	if err := r.decode(&entry); err != nil {
		return err
	}
	if entry.Tags == nil {
		return badRequest("tags_not_present")
	}
	entry.Name = r.path["user"]
	put, password, err := r.Rules.User(entry)
	if err != nil {
		return invalid(err)
	}
	if password != "" {
		ctx, cancel := r.bounded()
		defer cancel()
		put.PasswordHash, put.HashingAlgorithm, err = r.Auth.Hash(ctx, password)
		if err != nil {
			return err
		}
	}
	after := put.User
	if put.KeepPassword {
		current, _ := r.pathUser()
		after.PasswordHash = current.PasswordHash
	}
	if !canAdminister(after) {
		if err := r.checkNotLastAdministrator(); err != nil {
			return err
		}
	}
	return r.stored(r.administer(put))
}

func (r *request) deleteUser() error {
	if err := r.checkNotLastAdministrator(); err != nil {
		return err
	}
	return r.deleted(r.administer(command.DeleteUser{Name: r.path["user"]}))
}

func canAdminister(u command.User) bool {
	return len(u.PasswordHash) > 0 && slices.Contains(u.Tags, string(administrator))
}

// checkNotLastAdministrator guards a change after which the path's user cannot administer the cluster.
// The machine keeps the last tag, also from two requests at once. This adds that the API needs a password too.
func (r *request) checkNotLastAdministrator() error {
	administrators := slices.DeleteFunc(paged.Read(r.Broker, command.View.Users), func(u command.UserInfo) bool { return !canAdminister(u.User) })
	if len(administrators) == 1 && administrators[0].Name == r.path["user"] {
		return badRequest("'%s' is the last administrator who can log in: give another user a password and the administrator tag first", r.path["user"])
	}
	return nil
}
