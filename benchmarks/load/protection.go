package load

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// Protection is how a throw-away server, Apogee or RocketMQ, is to be protected while it is measured.
type Protection struct {
	Signed bool // as a Normal user, so that every request has its signature and its rules checked
	TLS    bool // with the certificate that the server makes itself
}

// UnverifiedTLS accepts the certificate that a throw-away server makes itself.
func UnverifiedTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, DynamicRecordSizingDisabled: true}
}

// NewCredentials makes a password up.
func NewCredentials(user string) auth.Credentials {
	return auth.Credentials{User: user, Password: rand.Text()}
}

// Settings are the server's keys, with admin as its first user.
func (p Protection) Settings(admin auth.Credentials) map[string]string {
	if !p.Signed {
		return nil
	}
	return map[string]string{
		"authenticationEnabled": "true", "authorizationEnabled": "true",
		"initAuthenticationUser": fmt.Sprintf(`{"username":%q,"password":%q}`, admin.User, admin.Password),
	}
}

// Prepare makes the harness's user on a broker that runs with those settings, and returns how to connect as it.
func (p Protection) Prepare(ctx context.Context, broker string, admin auth.Credentials) (dialer client.Dialer, err error) {
	if p.TLS {
		dialer.TLS = UnverifiedTLS()
	}
	if !p.Signed {
		return dialer, nil
	}
	conn, err := client.Dialer{Credentials: admin, TLS: dialer.TLS}.Dial(ctx, broker)
	if err != nil {
		return dialer, err
	}
	defer conn.Close()
	call := func(code int32, field, value string, body any) error {
		request, err := remoting.JSONBody(body)
		if err != nil {
			return err
		}
		request.Code, request.Fields = code, map[string]string{field: value}
		response, err := conn.Call(ctx, request)
		if err == nil && response.Code != remoting.Success {
			err = responseError("making the harness's user", response)
		}
		return err
	}
	user := NewCredentials("bench")
	if err := call(remoting.CreateUser, "username", user.User, auth.UserInfo{Name: user.User, Password: user.Password}); err != nil {
		return dialer, err
	}
	var rules []auth.Rule
	for _, kind := range []auth.Kind{auth.Topic, auth.Group, auth.Cluster} {
		rules = append(rules, auth.Rule{Pattern: auth.Pattern{Resource: auth.Resource{Kind: kind}, Prefix: true}, Actions: auth.All})
	}
	acl := auth.NewACLInfo(user.User, rules)
	dialer.Credentials = user
	return dialer, call(remoting.CreateACL, "subject", acl.Subject, acl)
}
