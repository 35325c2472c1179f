package api

import (
	"encoding/base64"
	"net/http"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

var loginRoutes = []route{
	{"GET", "auth/attempts/{node}", monitoring, (*request).listLoginAttempts},
	{"GET", "auth/hash_password/{password}", administrator, (*request).hashPassword},
	{"POST", "auth/check", administrator, (*request).checkLogin},
	{"POST", "users/bulk-delete", administrator, (*request).deleteUsers},
}

func (r *request) listLoginAttempts() error {
	if r.path["node"] == r.NodeName {
		return r.send(http.StatusOK, r.Logins.Totals())
	}
	member, err := r.pathMember()
	if err != nil {
		return err
	}
	return badRequest("each node counts its own logins: ask %s itself", member.Name)
}

// hashPassword uses the algorithm that a password_hash without a hashing_algorithm is taken to have.
func (r *request) hashPassword() error {
	user, err := auth.FirstUser("any", r.path["password"], auth.Options{Algorithm: auth.RabbitSHA256})
	if err != nil {
		return invalid(err)
	}
	return r.send(http.StatusOK, map[string]string{"ok": base64.StdEncoding.EncodeToString(user.PasswordHash)})
}

// deleteUsers passes over names that no user has.
func (r *request) deleteUsers() error {
	var body struct{ Users []string }
	if err := r.decode(&body); err != nil {
		return err
	}
	if body.Users == nil {
		return badRequest("users is missing")
	}
	named := map[string]bool{}
	for _, name := range body.Users {
		named[name] = true
	}
	var deletions []command.Command
	administratorStays := false
	for _, user := range paged.Read(r.Broker, command.View.Users) {
		if named[user.Name] {
			deletions = append(deletions, command.DeleteUser{Name: user.Name})
		} else if canAdminister(user.User) {
			administratorStays = true
		}
	}
	if !administratorStays {
		return badRequest("no administrator who can log in would be left")
	}
	return r.administerAll(deletions)
}
