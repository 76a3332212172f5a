package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"
)

const (
	poolSize  = 32 // also levee's default for GuardOptions.MaxLoads
	roundTrip = 2 * time.Millisecond
)

type product struct {
	ID    int64
	Name  string
	Cents int64
}

// database is a temporary SQLite file with the products 1 to n.
type database struct {
	dir         string
	pool, admin *sql.DB // admin does not queue behind the traffic
}

func openDatabase(ctx context.Context, products int) (*database, error) {
	dir, err := os.MkdirTemp("", "levee-demo")
	if err != nil {
		return nil, err
	}
	dsn := filepath.Join(dir, "shop.db") + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
	pool, poolErr := sql.Open("sqlite", dsn)
	admin, adminErr := sql.Open("sqlite", dsn)
	if err := errors.Join(poolErr, adminErr); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	db := &database{dir: dir, pool: pool, admin: admin}
	if _, err := admin.ExecContext(ctx, `
		CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, cents INTEGER NOT NULL);
		WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?)
		INSERT INTO products SELECT id, 'Product ' || id, 100 + id % 9900 FROM ids`, products); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *database) close() error {
	return errors.Join(db.pool.Close(), db.admin.Close(), os.RemoveAll(db.dir))
}

// fail makes every query fail, between the two times from now, by moving the table away.
func (db *database) fail(from, until time.Duration) error {
	start := time.Now()
	time.Sleep(from)
	if _, err := db.admin.Exec(`ALTER TABLE products RENAME TO away`); err != nil {
		return err
	}
	time.Sleep(until - time.Since(start))
	_, err := db.admin.Exec(`ALTER TABLE away RENAME TO products`)
	return err
}

// repository is the data access code that a cache wraps. All of its queries pass the meter.
type repository struct {
	pool  *sql.DB
	delay time.Duration
	meter meter
}

func (r *repository) byID(ctx context.Context, id int64) (product, error) {
	var found []product
	err := r.products(ctx, `id = ?`, id, func(p product) { found = append(found, p) })
	if err != nil {
		return product{}, err
	}
	if len(found) == 0 {
		return product{}, sql.ErrNoRows
	}
	return found[0], nil
}

func (r *repository) byIDs(ctx context.Context, ids []int64) (map[int64]product, error) {
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	found := make(map[int64]product, len(ids))
	err = r.products(ctx, `id IN (SELECT value FROM json_each(?))`, string(list), func(p product) { found[p.ID] = p })
	return found, err
}

func (r *repository) eachID(ctx context.Context, add func(int64)) error {
	var id int64
	return r.query(ctx, `SELECT id FROM products`, nil, []any{&id}, func() { add(id) })
}

func (r *repository) products(ctx context.Context, where string, arg any, each func(product)) error {
	var p product
	return r.query(ctx, `SELECT id, name, cents FROM products WHERE `+where, []any{arg},
		[]any{&p.ID, &p.Name, &p.Cents}, func() { each(p) })
}

// query scans each row into columns and then calls each.
func (r *repository) query(ctx context.Context, query string, args, columns []any, each func()) error {
	r.meter.enter()
	defer r.meter.leave()
	conn, err := r.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	r.meter.count()
	time.Sleep(r.delay)

	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		each()
	}
	return rows.Err()
}
