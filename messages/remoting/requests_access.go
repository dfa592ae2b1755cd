package remoting

// Requests about users and their rules.
const (
	CreateUser = 3001
	UpdateUser = 3002
	DeleteUser = 3003
	GetUser    = 3004
	ListUsers  = 3005
	CreateACL  = 3006
	UpdateACL  = 3007
	DeleteACL  = 3008
	GetACL     = 3009
	ListACLs   = 3010
)
