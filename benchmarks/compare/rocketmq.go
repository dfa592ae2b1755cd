//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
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
	rocketMQNameServer = "127.0.0.1:9876"
	rocketMQBroker     = "127.0.0.1:10911"
)

//go:embed pom.xml
var pom []byte

func rocketMQHome() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "apogee", "rocketmq-"+rocketMQVersion), err
}

// fetchRocketMQ fills the cache. The jars get their final name only once they are all there.
func fetchRocketMQ(ctx context.Context) error {
	if _, err := exec.LookPath("java"); err != nil {
		return fmt.Errorf("running RocketMQ needs Java: %w", err)
	}
	home, err := rocketMQHome()
	if err != nil {
		return err
	}
	jars, partial, project := filepath.Join(home, "lib"), filepath.Join(home, "lib.partial"), filepath.Join(home, "pom.xml")
	fetched, _ := os.ReadFile(project) // absent at first
	if _, err := os.Stat(jars); err == nil && bytes.Equal(fetched, pom) {
		return nil
	}
	progress("fetching RocketMQ %s into %s", rocketMQVersion, home)
	if err := errors.Join(os.RemoveAll(jars), os.RemoveAll(partial), os.MkdirAll(home, 0o755), os.WriteFile(project, pom, 0o644)); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "dependency:copy-dependencies", "-DoutputDirectory="+partial)
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("fetching RocketMQ with Maven: %w\n%s", err, output)
	}
	return os.Rename(partial, jars)
}

// startRocketMQ starts a name server and then a broker. Only the broker's time and cost are counted.
func (o *options) startRocketMQ(ctx context.Context, s *server) error {
	nameServer, err := startJava(s.dir, "namesrv.NamesrvStartup", "512m", map[string]string{"bindAddress": "127.0.0.1"}, "-c")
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
	return startJava(dir, "broker.BrokerStartup", o.heap, forRocketMQBroker(settings), "-c")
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
func startJava(dir, class, heap string, settings map[string]string, flags ...string) (*launch.Process, error) {
	home, err := rocketMQHome()
	if err != nil {
		return nil, err
	}
	conf := filepath.Join(dir, class+".conf")
	var lines []byte
	for key, value := range settings {
		lines = fmt.Appendf(lines, "%s=%s\n", key, value)
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(conf, lines, 0o600)); err != nil {
		return nil, err
	}
	java := exec.Command("java", "-server", "-Xms"+heap, "-Xmx"+heap, "-XX:MaxDirectMemorySize=15g",
		"-XX:+UseG1GC", "-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30", "-XX:SoftRefLRUPolicyMSPerMB=0",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
		"-Duser.home="+dir, // its store and logs go there
		"-cp", filepath.Join(home, "lib", "*"), "org.apache.rocketmq."+class)
	java.Args = append(append(java.Args, flags...), conf)
	java.Env = append(os.Environ(), "ROCKETMQ_HOME="+home, "NAMESRV_ADDR="+rocketMQNameServer)
	return launch.Run(java)
}
