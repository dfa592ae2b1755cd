package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apogee-mq/apogee/messages/auth"
)

// The values of tlsMode.
const (
	TLSDisabled   = "disabled"
	TLSPermissive = "permissive"
	TLSEnforcing  = "enforcing"
)

// The values of tls.server.need.client.auth.
const (
	ClientCertNone     = "none"
	ClientCertOptional = "optional"
	ClientCertRequired = "require"
)

// Hidden is printed in place of a secret.
const Hidden = "(hidden)"

// Access is who may connect, and how.
type Access struct {
	AuthenticationEnabled   bool
	AuthorizationEnabled    bool
	InitialUser             auth.Credentials // the store's first Super user
	InnerUser               auth.Credentials // a Super user that is never stored, for servers to call each other
	AuthenticationWhitelist []int32
	AuthorizationWhitelist  []int32

	TLSMode          string
	TLSServerCert    string
	TLSServerKey     string
	TLSServerTrust   string
	TLSClientAuth    string
	TLSChecksClients bool

	// Calls to name servers.
	TLSDial          bool
	TLSChecksServers bool
	TLSClientCert    string
	TLSClientKey     string
	TLSClientTrust   string
}

const turnOnPasswords = "authenticationEnabled=true, authorizationEnabled=true and initAuthenticationUser=admin:PASSWORD"

func accessKeys() Section {
	const decrypt = "decrypt the key with `openssl pkey -in OLD -out NEW`, run chmod 600 on it, and remove this key"
	return Section{"Access control and TLS", []Key{
		{
			Name: "authenticationEnabled", Default: "false", Important: true, Commands: everyCommand,
			Doc:   "Require a user's signature on every request to a broker, and on changes to a name server",
			Value: boolean(func(c *Config) *bool { return &c.AuthenticationEnabled }),
		},
		{
			Name: "authorizationEnabled", Default: "false", Important: true, Commands: everyCommand,
			Doc:   "Let a Normal user do only what its rules allow",
			Value: boolean(func(c *Config) *bool { return &c.AuthorizationEnabled }),
		},
		{
			Name: "initAuthenticationUser", Commands: everyCommand,
			Doc:   "A Super user to make if the store has none of that name",
			Value: credentials(func(c *Config) *auth.Credentials { return &c.InitialUser }),
		},
		{
			Name: "innerClientAuthenticationCredentials", Commands: everyCommand,
			Doc:   "The Super user with which a broker calls name servers. Unset, it calls as initAuthenticationUser",
			Value: credentials(func(c *Config) *auth.Credentials { return &c.InnerUser }),
		},
		{
			Name: "authenticationWhitelist", Commands: everyCommand,
			Doc:   "Requests that may come unsigned, and then count as from a user without rules",
			Value: requestCodes(func(c *Config) *[]int32 { return &c.AuthenticationWhitelist }),
		},
		{
			Name: "authorizationWhitelist", Commands: everyCommand,
			Doc:   "Requests that need no rule",
			Value: requestCodes(func(c *Config) *[]int32 { return &c.AuthorizationWhitelist }),
		},
		{
			Name: "tlsMode", Alias: "tls.server.mode", Default: TLSPermissive, Important: true, Commands: everyCommand,
			Doc:   "Whether each port takes plain text, both, or TLS alone",
			Value: oneOf(func(c *Config) *string { return &c.TLSMode }, TLSDisabled, TLSPermissive, TLSEnforcing),
		},
		pemFile("tls.server.certPath", everyCommand, "The server's certificate chain. Unset, a self-signed one is made",
			func(c *Config) *string { return &c.TLSServerCert }),
		pemFile("tls.server.keyPath", everyCommand, "That certificate's private key", func(c *Config) *string { return &c.TLSServerKey }),
		pemFile("tls.server.trustCertPath", everyCommand, "The authorities that vouch for clients",
			func(c *Config) *string { return &c.TLSServerTrust }),
		{
			Name: "tls.server.need.client.auth", Default: ClientCertNone, Commands: everyCommand,
			Doc:   "Whether clients are asked for a certificate. One that is shown is always checked",
			Value: oneOf(func(c *Config) *string { return &c.TLSClientAuth }, ClientCertNone, ClientCertOptional, ClientCertRequired),
		},
		{
			Name: "tls.server.authClient", Default: "false", Commands: everyCommand,
			Doc:   "Refuse to start unless clients are asked for a certificate",
			Value: boolean(func(c *Config) *bool { return &c.TLSChecksClients }),
		},
		{
			Name: "tls.enable", Alias: "useTLS", Default: "false", Commands: withBroker,
			Doc:   "Call name servers with TLS, as tlsMode=enforcing and tls.client.authServer also do",
			Value: boolean(func(c *Config) *bool { return &c.TLSDial }),
		},
		{
			Name: "tls.client.authServer", Default: "false", Commands: withBroker,
			Doc:   "Check name servers' certificates, as setting tls.client.trustCertPath also does",
			Value: boolean(func(c *Config) *bool { return &c.TLSChecksServers }),
		},
		pemFile("tls.client.trustCertPath", withBroker, "The authorities that vouch for name servers. Unset, the system's",
			func(c *Config) *string { return &c.TLSClientTrust }),
		pemFile("tls.client.certPath", withBroker, "The certificate chain that a broker shows to name servers",
			func(c *Config) *string { return &c.TLSClientCert }),
		pemFile("tls.client.keyPath", withBroker, "That certificate's private key", func(c *Config) *string { return &c.TLSClientKey }),

		advise(guard("aclEnable", "access control from plain_acl.yml", "false"),
			"remove it, set "+turnOnPasswords+", and enter each account with `apogee user create` and `apogee acl grant`; clients keep their keys"),
		advise(guard("migrateAuthFromV1Enabled", "the import of plain_acl.yml", "false"),
			"remove it, and enter each account with `apogee user create` and `apogee acl grant`"),
		advise(guard("authenticationEnable", "authentication, under a misspelt key", "false"), "write authenticationEnabled"),
		advise(guard("authorizationEnable", "authorization, under a misspelt key", "false"), "write authorizationEnabled"),
		advise(guard("tls.server.keyPassword", "an encrypted private key", ""), decrypt),
		advise(guard("tls.client.keyPassword", "an encrypted private key", ""), decrypt),
		advise(guard("tls.config.file", "TLS settings from a second file", ""), "copy that file's lines here, and remove this key"),
		guard("socksProxyConfig", "a proxy on the way to name servers", "{}"),
		guard("enableAllTopicList", "a hidden list of topics", "true"),
		guard("enableTopicList", "a hidden list of topics", "true"),
	}}
}

// advise has a guard say what to do instead.
func advise(key Key, advice string) Key {
	check := key.parse
	key.parse = func(c *Config, text string) error {
		if check(c, text) != nil {
			return fmt.Errorf("this value asks for %s, which Apogee does not give; %s", key.Doc, advice)
		}
		return nil
	}
	return key
}

func pemFile(name string, commands Command, doc string, field func(*Config) *string) Key {
	return Key{Name: name, Commands: commands, Doc: doc, Value: optional(path(field))}
}

func requestCodes(field func(*Config) *[]int32) Value {
	return typed(field, "request codes, with commas between", func(text string) (codes []int32, err error) {
		for _, item := range list(text) {
			code, err := parseInteger[int32](item, 0, math.MaxInt32)
			if err != nil {
				return nil, err
			}
			codes = append(codes, code)
		}
		return codes, nil
	}, func(codes []int32) string { return join(codes, ",", decimal) })
}

// credentials never prints its value, nor quotes it in an error.
func credentials(field func(*Config) *auth.Credentials) Value {
	return typed(field, "NAME:PASSWORD, or RocketMQ's JSON", parseCredentials, func(c auth.Credentials) string {
		if c.User == "" {
			return ""
		}
		return Hidden
	})
}

func parseCredentials(text string) (c auth.Credentials, err error) {
	var given struct{ Username, Password, AccessKey, SecretKey string }
	var isWhole bool
	switch {
	case text == "":
		return c, nil
	case strings.HasPrefix(text, "{"):
		isWhole = json.Unmarshal([]byte(text), &given) == nil
	default:
		given.Username, given.Password, isWhole = strings.Cut(text, ":")
	}
	c = auth.Credentials{User: cmp.Or(given.Username, given.AccessKey), Password: cmp.Or(given.Password, given.SecretKey)}
	switch {
	case !isWhole:
		return c, errors.New(`write NAME:PASSWORD, or {"username":"NAME","password":"PASSWORD"}`)
	case c.Password == "PASSWORD":
		return c, errors.New("put a password of your own in place of the word PASSWORD")
	}
	return c, c.Check()
}

// checkExposure refuses settings that protect less than they seem to.
func checkExposure(c *Config) error {
	if !c.BindAddress.IsLoopback() && !c.AllowAnonymous && !c.AuthenticationEnabled {
		return fmt.Errorf("bindAddress=%s lets anyone who can reach this machine read, write and delete, with no password; "+
			"to require one, add %s; or, on a network that you trust, add allowAnonymous=true", c.BindAddress, turnOnPasswords)
	}
	return cmp.Or(c.checkUsers(), c.checkTLS())
}

func (a Access) checkUsers() error {
	switch {
	case a.AuthorizationEnabled && !a.AuthenticationEnabled:
		return errors.New("authorizationEnabled would believe any name that a client gives; add authenticationEnabled=true")
	case a.InitialUser.User == a.InnerUser.User && a.InitialUser != a.InnerUser:
		return fmt.Errorf("initAuthenticationUser and innerClientAuthenticationCredentials give user %q different passwords", a.InnerUser.User)
	}
	return nil
}

func (a Access) checkTLS() error {
	switch asks := a.TLSClientAuth != ClientCertNone; {
	case a.TLSChecksClients && !asks:
		return errors.New("tls.server.authClient checks nothing while no client is asked for a certificate; add tls.server.need.client.auth=require")
	case asks && a.TLSServerTrust == "":
		return errors.New("tls.server.need.client.auth needs tls.server.trustCertPath, the authorities that vouch for clients")
	case a.TLSClientAuth == ClientCertRequired && a.TLSMode != TLSEnforcing:
		return fmt.Errorf("with tlsMode=%s a client avoids tls.server.need.client.auth=require by using plain text; add tlsMode=enforcing", a.TLSMode)
	}
	return nil
}
