package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxListedRules is about what fits in a frame.
const MaxListedRules = 100_000

// Serve adds the handlers.
func (a *Accounts) Serve(front *frontend.Frontend) {
	front.Handle(withUser(a.Create), remoting.CreateUser)
	front.Handle(withUser(a.Update), remoting.UpdateUser)
	front.Handle(a.serveDeleteUser, remoting.DeleteUser)
	front.Handle(a.serveGetUser, remoting.GetUser)
	front.Handle(a.serveListUsers, remoting.ListUsers)
	front.Handle(a.servePutACL, remoting.CreateACL, remoting.UpdateACL)
	front.Handle(a.serveDeleteACL, remoting.DeleteACL)
	front.Handle(a.serveGetACL, remoting.GetACL)
	front.Handle(a.serveListACLs, remoting.ListACLs)
}

func withUser(change func(auth.UserInfo) error) frontend.Handler {
	return func(r *frontend.Request) (remoting.Command, error) {
		var info auth.UserInfo
		if remoting.DecodeBody(r.Body, &info) != nil { // whose error may quote the password
			return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "the body is not a user in JSON"))
		}
		if info.Name = r.String("username"); r.Err() != nil {
			return frontend.Done(r.Err())
		}
		return frontend.Done(change(info))
	}
}

func (a *Accounts) serveDeleteUser(r *frontend.Request) (remoting.Command, error) {
	name := r.String("username")
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	return frontend.Done(a.Delete(name))
}

// serveGetUser answers without a body if there is no such user, as tools expect.
func (a *Accounts) serveGetUser(r *frontend.Request) (remoting.Command, error) {
	account := a.guard.Account(r.String("username"))
	if account == nil {
		return frontend.Done(r.Err())
	}
	return remoting.JSONBody(account.Info())
}

func (a *Accounts) serveListUsers(r *frontend.Request) (remoting.Command, error) {
	users, filter := []auth.UserInfo{}, r.StringOr("filter", "")
	for _, account := range a.All() {
		if strings.Contains(account.User, filter) {
			users = append(users, account.Info())
		}
	}
	return remoting.JSONBody(users)
}

func (a *Accounts) servePutACL(r *frontend.Request) (remoting.Command, error) {
	var info auth.ACLInfo
	if err := remoting.DecodeBody(r.Body, &info); err != nil {
		return frontend.Done(err)
	}
	name, badSubject := auth.ParseSubject(cmp.Or(info.Subject, r.StringOr("subject", "")))
	rules, badRule := info.Rules()
	if err := cmp.Or(badSubject, badRule); err != nil {
		return frontend.Done(err)
	}
	return frontend.Done(a.Grant(name, rules))
}

// serveDeleteACL removes one rule, or without a resource all of the user's.
func (a *Accounts) serveDeleteACL(r *frontend.Request) (remoting.Command, error) {
	name, err := auth.ParseSubject(r.StringOr("subject", ""))
	if err != nil {
		return frontend.Done(err)
	}
	resource := r.StringOr("resource", "")
	if resource == "" {
		return frontend.Done(a.Revoke(name, func(auth.Rule) bool { return true }))
	}
	pattern, badResource := auth.ParsePattern(resource)
	fallback, badType := auth.IsFallback(r.StringOr("policyType", ""))
	if err := cmp.Or(badResource, badType); err != nil {
		return frontend.Done(err)
	}
	return frontend.Done(a.Revoke(name, func(rule auth.Rule) bool { return rule.Pattern == pattern && rule.Fallback == fallback }))
}

func (a *Accounts) serveGetACL(r *frontend.Request) (remoting.Command, error) {
	name, err := auth.ParseSubject(r.StringOr("subject", ""))
	if err != nil {
		return frontend.Done(err)
	}
	account, err := a.Named(name)
	if err != nil || len(account.Rules) == 0 {
		return frontend.Done(err)
	}
	return remoting.JSONBody(auth.NewACLInfo(name, account.Rules))
}

func (a *Accounts) serveListACLs(r *frontend.Request) (remoting.Command, error) {
	subject, resource := r.StringOr("subjectFilter", ""), r.StringOr("resourceFilter", "")
	acls, listed := []auth.ACLInfo{}, 0
	for _, account := range a.All() {
		if !strings.Contains(auth.SubjectPrefix+account.User, subject) {
			continue
		}
		rules := slices.DeleteFunc(slices.Clone(account.Rules), func(rule auth.Rule) bool { return !strings.Contains(rule.Pattern.String(), resource) })
		if listed += len(rules); listed > MaxListedRules {
			return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "more than %d rules match; filter by user or resource", MaxListedRules))
		}
		if len(rules) > 0 {
			acls = append(acls, auth.NewACLInfo(account.User, rules))
		}
	}
	return remoting.JSONBody(acls)
}
