package recipes

import (
	"database/sql"
	"time"

	"github.com/levee/levee"
)

// NewReplicaUsers loads from a read replica that is at most lag behind. Just after a write the replica may still
// have the old row; ReplicaLag keeps that answer only until the lag is over, and not for a whole TTL.
//
// The gate scans the primary, since a replica may not have the newest ids.
func NewReplicaUsers(primary, replica *sql.DB, lag time.Duration) (*levee.Cache[int64, User], error) {
	return levee.New(levee.Options[int64, User]{
		Load:       userByID(replica),
		TTL:        5 * time.Minute,
		ReplicaLag: lag,
		Gate:       levee.Bloom(eachUserID(primary), levee.GateOptions{}),
	})
}
