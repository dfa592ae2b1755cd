//go:build linux

package main

import (
	"context"
	_ "embed"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

const (
	rocketMQVersion    = "5.5.1"
	rocketMQRelease    = "rocketmq-" + rocketMQVersion
	rocketMQNameServer = "127.0.0.1:9876"
	rocketMQBroker     = "127.0.0.1:10911"
)

//go:embed rocketmq.pom.xml
var rocketMQPOM []byte

// startRocketMQ starts a name server and then a broker. Only the broker's time and cost are counted.
func (o *options) startRocketMQ(ctx context.Context, s *server) error {
	nameServer, err := o.startJava(s.dir, "namesrv.NamesrvStartup", "512m", map[string]string{"bindAddress": "127.0.0.1"}, "-c")
	if err != nil {
		return err
	}
	s.nameServer, s.broker, s.helpers = rocketMQNameServer, rocketMQBroker, []*launch.Process{nameServer}
	if err := awaitListening(ctx, nameServer, rocketMQNameServer); err != nil {
		return err
	}
	if s.started = time.Now(); s.setup.proxy {
		return o.startRocketMQWithProxy(ctx, s)
	}
	if s.process, err = o.startRocketMQBroker(filepath.Join(s.dir, "master"), s.masterSettings()); err != nil || !s.setup.replicated {
		return err
	}
	settings := s.slaveSettings()
	settings["listenPort"], settings["haListenPort"] = "11911", "11912"
	slave, err := o.startRocketMQBroker(filepath.Join(s.dir, "slave"), settings)
	s.helpers = append(s.helpers, slave)
	return err
}

func awaitListening(ctx context.Context, process *launch.Process, addr string) error {
	return await(ctx, process, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (o *options) startRocketMQBroker(dir string, settings map[string]string) (*launch.Process, error) {
	return o.startJava(dir, "broker.BrokerStartup", o.heap, forRocketMQBroker(settings), "-c")
}

func forRocketMQBroker(settings map[string]string) map[string]string {
	maps.Copy(settings, map[string]string{
		"brokerName": "broker-a", "bindAddress": "127.0.0.1", "brokerIP1": "127.0.0.1", "brokerIP2": "127.0.0.1", "namesrvAddr": rocketMQNameServer,
		"enablePropertyFilter": "true",
		// The stores share a disk with whatever else the machine has, so how full it is must not matter.
		"diskMaxUsedSpaceRatio": "95", "cleanFileForciblyEnable": "false",
	})
	if settings["authenticationEnabled"] != "" {
		settings["authenticationMetadataProvider"] = "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider"
		settings["authorizationMetadataProvider"] = "org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider"
	}
	return settings
}

// startJava uses the heap flags of RocketMQ's start scripts, except AlwaysPreTouch: that would charge
// the whole heap to its start and to its idle memory. The file of settings follows the last flag.
func (o *options) startJava(dir, class, heap string, settings map[string]string, flags ...string) (*launch.Process, error) {
	conf := filepath.Join(dir, class+".conf")
	if err := writeProperties(conf, settings); err != nil {
		return nil, err
	}
	java := exec.Command("java", "-server", "-Xms"+heap, "-Xmx"+heap, "-XX:MaxDirectMemorySize=15g",
		"-XX:+UseG1GC", "-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30", "-XX:SoftRefLRUPolicyMSPerMB=0",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
		"-Duser.home="+dir, // its store and logs go there
		"-cp", o.classPath(rocketMQRelease), "org.apache.rocketmq."+class)
	java.Args = append(append(java.Args, flags...), conf)
	java.Env = append(os.Environ(), "ROCKETMQ_HOME="+o.homeOf(rocketMQRelease), "NAMESRV_ADDR="+rocketMQNameServer)
	return launch.Run(java)
}
