package frontend

import "github.com/apogee-mq/apogee/actors/broker"

// Broker is whose requests these are.
func (f *Frontend) Broker() *broker.Broker { return f.broker }
