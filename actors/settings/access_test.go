package settings

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/auth"
)

func TestCredentialsAreReadInEveryFormAndNeverShown(t *testing.T) {
	for _, text := range []string{
		"admin:hunter2:x", `{"username":"admin","password":"hunter2:x"}`, `{ "accessKey": "admin", "secretKey": "hunter2:x" }`,
	} {
		c, _, err := load(Serve, "initAuthenticationUser="+text, "innerClientAuthenticationCredentials="+text)
		require.NoError(t, err)
		require.Equal(t, auth.Credentials{User: "admin", Password: "hunter2:x"}, c.InitialUser)
		require.NotContains(t, fmt.Sprintf("%+v", c.Access), "hunter2")
		for key := range Keys() {
			require.NotContains(t, key.Get(c), "hunter2", key.Name)
		}
	}
}

func TestProtectionThatWouldNotHoldStopsTheStart(t *testing.T) {
	for layer, want := range map[string]string{
		"bindAddress=0.0.0.0":                                  turnOnPasswords,
		"aclEnable=true":                                       "apogee user create",
		"authenticationEnable=true":                            "write authenticationEnabled",
		"authorisationEnabled=true":                            "write authorizationEnabled",
		"authorizationEnabled=true":                            "add authenticationEnabled=true",
		"initAuthenticationUser=hunter2":                       "NAME:PASSWORD",
		"initAuthenticationUser=" + Hidden:                     "NAME:PASSWORD",
		`initAuthenticationUser={username:a,password:hunter2}`: "NAME:PASSWORD",
		`initAuthenticationUser={"password":"hunter2"}`:        "a user's name",
		"initAuthenticationUser=admin:PASSWORD":                "of your own",
		"authenticationWhitelist=SEND":                         "request codes",
		"tls.server.authClient=true":                           "need.client.auth=require",
		"tls.server.need.client.auth=optional":                 "trustCertPath",
		"tls.server.keyPassword=hunter2":                       "openssl pkey",

		"tls.server.need.client.auth=require|tls.server.trustCertPath=/ca.pem":       "add tlsMode=enforcing",
		"initAuthenticationUser=a:hunter2|innerClientAuthenticationCredentials=a:b2": "different passwords",
	} {
		_, _, err := load(Serve, layer)
		require.ErrorContains(t, err, want, layer)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
