package settings

import "fmt"

func accessKeys() Section {
	return Section{"Access control and TLS", []Key{
		guard("aclEnable", "access control", "false"),
		guard("authenticationEnabled", "authentication", "false"),
		guard("authorizationEnabled", "authorization", "false"),
		guard("tlsMode", "TLS on every connection", "disabled", "permissive"),
		guard("tls.server.mode", "TLS on every connection", "disabled", "permissive"),
		guard("tls.server.authClient", "client certificates", "false"),
		guard("tls.server.need.client.auth", "client certificates", "none"),
		guard("tls.client.authServer", "checked name server certificates", "false"),
		guard("tls.enable", "TLS to name servers", "false"),
		guard("useTLS", "TLS to name servers", "false"),
		guard("socksProxyConfig", "a proxy on the way to name servers", "{}"),
		guard("enableAllTopicList", "a hidden list of topics", "true"),
		guard("enableTopicList", "a hidden list of topics", "true"),
	}}
}

func checkExposure(c *Config) error {
	if c.BindAddress.IsLoopback() || c.AllowAnonymous {
		return nil
	}
	return fmt.Errorf("bindAddress=%s lets anyone who can reach this machine read, write and delete, with no password; "+
		"on a network that you trust, add allowAnonymous=true", c.BindAddress)
}

// Access is who may connect, and how.
type Access struct{}
