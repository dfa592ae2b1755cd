package settings

import "net/netip"

const (
	keyBindAddress       = "bindAddress"
	keyListenPort        = "listenPort"
	keyNamesrvListenPort = "namesrvListenPort"
	// KeyNamesrvAddr is the key that -n and NAMESRV_ADDR set.
	KeyNamesrvAddr = "namesrvAddr"
)

func listeningKeys() Section {
	return Section{"Listening", []Key{
		{
			Name: keyBindAddress, Default: "127.0.0.1", Important: true, Commands: everyCommand,
			Doc:   "Address to listen on; 0.0.0.0 or :: for all of them",
			Value: localIP(func(c *Config) *netip.Addr { return &c.BindAddress }),
		},
		{
			Name: "allowAnonymous", Default: "false", Important: true, Commands: everyCommand,
			Doc:   "Allow listening beyond loopback, where anyone who reaches a port can read, write and delete",
			Value: boolean(func(c *Config) *bool { return &c.AllowAnonymous }),
		},
		namesrvPortKey(),
		{
			Name: keyListenPort, Default: "10911", Important: true, Commands: withBroker,
			Doc:   "The broker's port; it also listens two below. 0 picks a free one",
			Value: port(func(c *Config) *int { return &c.ListenPort }),
		},
		{
			Name: "brokerIP1", Important: true, Commands: withBroker,
			Doc:   "Address that clients are told to dial. Unset, it follows bindAddress",
			Value: advertisedHost(),
		},
		{
			Name: KeyNamesrvAddr, Important: true, Commands: withBroker,
			Doc:   "Name servers to register with. Unset, serve uses only its own and broker uses " + DefaultNameServer,
			Value: nameServers(func(c *Config) *[]string { return &c.NamesrvAddr }),
		},
	}}
}

func namesrvPortKey() Key {
	return Key{
		Name: keyNamesrvListenPort, Default: defaultNamesrvPort, Important: true, Commands: Serve,
		Doc:   "The name server's port. 0 picks a free one",
		Value: port(func(c *Config) *int { return &c.NamesrvListenPort }),
	}
}

// in returns the key as the command reads it: to a name server alone, listenPort is its own port.
func (k Key) in(command Command) Key {
	if command == Namesrv && k.Name == keyListenPort {
		k = namesrvPortKey()
		k.Name, k.Commands = keyListenPort, Namesrv
	}
	return k
}
