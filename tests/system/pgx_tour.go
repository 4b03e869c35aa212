// Prints what pgx learns of shop.everything at the URL given, and copies it to shop.pgx.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

var background = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func show(connection *pgx.Conn, query string, arguments ...any) (names []string, rows [][]any) {
	result := must(connection.Query(background, query, arguments...))
	for _, field := range result.FieldDescriptions() {
		fmt.Println(field.Name, field.Format)
		names = append(names, field.Name)
	}
	for result.Next() {
		rows = append(rows, must(result.Values()))
		fmt.Printf("%v\n", rows[len(rows)-1])
	}
	return names, must(rows, result.Err())
}

func main() {
	connection := must(pgx.Connect(background, os.Args[1]))
	must(0, connection.Ping(background))
	fmt.Println(must(connection.LoadType(background, "_int8")).OID)
	show(connection, `SELECT attname, atttypid, atttypmod, attnotnull FROM pg_attribute
		WHERE attrelid = $1::regclass AND attnum > 0 ORDER BY attnum`, "shop.everything")
	const read = "SELECT * FROM shop.everything WHERE id = ANY($1) ORDER BY id"
	show(connection, read, pgx.QueryExecModeSimpleProtocol, []int32{0, 1})
	names, rows := show(connection, read, []int32{0, 1, 2, 3})

	places := make([]string, len(names))
	for index := range places {
		places[index] = fmt.Sprintf("$%d", index+1)
	}
	batch := &pgx.Batch{}
	for _, row := range rows {
		batch.Queue("INSERT INTO shop.pgx VALUES ("+strings.Join(places, ", ")+")", row...)
	}
	must(0, connection.SendBatch(background, batch).Close())

	for _, row := range rows {
		row[0] = row[0].(int32) + 10
		// pgx has no binary form for timetz.
		row[slices.Index(names, "zoned")] = nil
	}
	table := pgx.Identifier{"shop", "pgx"}
	fmt.Println(must(connection.CopyFrom(background, table, names, pgx.CopyFromRows(rows))))
	must(0, connection.Close(background))
}
