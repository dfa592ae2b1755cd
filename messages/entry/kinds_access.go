package entry

// Kinds that change the users and their rules.
const (
	PutAccount    Kind = 40
	DeleteAccount Kind = 41
)
