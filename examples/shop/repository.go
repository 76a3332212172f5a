package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

const poolSize = 16

// schema takes the type of a generated id. A new database gets 1,000 products.
const schema = `
	CREATE TABLE IF NOT EXISTS products (id %s PRIMARY KEY, name TEXT NOT NULL, cents BIGINT NOT NULL);
	CREATE TABLE IF NOT EXISTS price_history (product_id BIGINT NOT NULL, cents BIGINT NOT NULL);
	WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
	INSERT INTO products (name, cents)
	SELECT 'Product ' || n, 100 * n FROM numbers WHERE NOT EXISTS (SELECT 1 FROM products)`

var errNoProduct = errors.New("no such product")

type product struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Cents int64  `json:"cents"`
}

// details is what a client says about a product.
type details struct {
	Name  string `json:"name"`
	Cents int64  `json:"cents"`
}

// repository knows nothing of caching. Its SQL suits both SQLite and PostgreSQL.
type repository struct {
	db      *sql.DB
	tempDir string // SQLite's
}

func openRepository(ctx context.Context, postgresURL string) (_ *repository, err error) {
	r := &repository{}
	driver, dsn := "pgx", postgresURL
	// The lock keeps replicas that start together from both creating the tables.
	setup := "SELECT pg_advisory_xact_lock(1);" + fmt.Sprintf(schema, "BIGINT GENERATED ALWAYS AS IDENTITY")
	if postgresURL == "" {
		if r.tempDir, err = os.MkdirTemp("", "levee-shop"); err != nil {
			return nil, err
		}
		driver, setup = "sqlite", fmt.Sprintf(schema, "INTEGER")
		dsn = filepath.Join(r.tempDir, "shop.db") + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
	}
	if r.db, err = sql.Open(driver, dsn); err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.tempDir))
	}
	r.db.SetMaxOpenConns(poolSize)
	r.db.SetMaxIdleConns(poolSize)
	if _, err := r.db.ExecContext(ctx, setup); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *repository) close() error { return errors.Join(r.db.Close(), os.RemoveAll(r.tempDir)) }

func (r *repository) byIDs(ctx context.Context, ids []int64) (map[int64]product, error) {
	marks, args := make([]string, len(ids)), make([]any, len(ids))
	for i, id := range ids {
		marks[i], args[i] = fmt.Sprintf("$%d", i+1), id
	}
	rows, err := r.db.QueryContext(ctx,
		`SELECT id, name, cents FROM products WHERE id IN (`+strings.Join(marks, ",")+`)`, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := make(map[int64]product, len(ids))
	for rows.Next() {
		var p product
		if err := rows.Scan(&p.ID, &p.Name, &p.Cents); err != nil {
			return nil, err
		}
		found[p.ID] = p
	}
	return found, rows.Err()
}

func (r *repository) eachID(ctx context.Context, add func(int64)) error {
	rows, err := r.db.QueryContext(ctx, `SELECT id FROM products`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return err
		}
		add(id)
	}
	return rows.Err() // or half a scan would pass for a whole one
}

// insert returns the new id even with an error, if the row may have been committed.
func (r *repository) insert(ctx context.Context, d details) (id int64, err error) {
	return r.write(ctx, d, `INSERT INTO products (name, cents) VALUES ($1, $2) RETURNING id`)
}

func (r *repository) update(ctx context.Context, id int64, d details) error {
	_, err := r.write(ctx, d, `UPDATE products SET name = $1, cents = $2 WHERE id = $3 RETURNING id`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return errNoProduct
	}
	return err
}

// write runs a statement that returns a product's id, and records the price in the same transaction.
func (r *repository) write(ctx context.Context, d details, statement string, more ...any) (id int64, err error) {
	tx, err := r.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	if err := tx.QueryRowContext(ctx, statement, append([]any{d.Name, d.Cents}, more...)...).Scan(&id); err != nil {
		return 0, err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO price_history VALUES ($1, $2)`, id, d.Cents); err != nil {
		return 0, err
	}
	return id, tx.Commit()
}
