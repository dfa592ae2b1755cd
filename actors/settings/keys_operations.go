package settings

// Operations is the HTTP port and the alerts.
type Operations struct{}

func operationsKeys() Section { return Section{} }
