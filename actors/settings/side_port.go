package settings

import (
	"math"
	"strings"
)

// SidePort is the port of a listener that a RocketMQ broker's file does not know of: a number, or one of these.
type SidePort int

const (
	// AutoPort is the listener's usual port if that is free, so several daemons start on one machine from such files.
	AutoPort SidePort = -1
	// NoPort turns the listener off.
	NoPort SidePort = -2
)

func sidePort(field func(*Config) *SidePort) Value {
	words := map[SidePort]string{AutoPort: "auto", NoPort: "off"}
	return typed(field, "auto, off, or 0 to 65535", func(text string) (SidePort, error) {
		for port, word := range words {
			if strings.EqualFold(text, word) {
				return port, nil
			}
		}
		number, err := parseInteger(text, 0, math.MaxUint16)
		return SidePort(number), err
	}, func(port SidePort) string {
		if port < 0 {
			return words[port]
		}
		return decimal(int(port))
	})
}
