// Command gorm works on a shop with GORM and go-sql-driver, and fails at the first wrong result.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
)

type customer struct {
	ID        uint
	Name      string `gorm:"size:40;index"`
	Balance   int    `gorm:"default:100"`
	UpdatedAt time.Time
	DeletedAt gorm.DeletedAt
	Orders    []order
}

type product struct {
	ID    uint
	Title string `gorm:"size:40;uniqueIndex"`
}

type order struct {
	ID         uint
	CustomerID uint `gorm:"not null"`
	ProductID  uint
	Product    product
	Total      int
}

type note struct {
	ID         uint
	CustomerID uint
	Body       []byte
}

// locatedCustomer is the next version of customer.
type locatedCustomer struct {
	ID   uint
	City string `gorm:"size:20"`
}

func (locatedCustomer) TableName() string { return "customers" }

func main() {
	log.SetFlags(log.Lshortfile)
	db, err := gorm.Open(mysql.Open("app:app@tcp(127.0.0.1:"+os.Getenv("CARACAL_PORT")+")/shop?parseTime=true"),
		&gorm.Config{TranslateError: true, Logger: logger.Discard})
	expect(err, nil)
	migrate(db)
	write(db)
	transact(db)
	read(db)
}

func migrate(db *gorm.DB) {
	for range 2 { // the second time, it must find all that it made
		expect(db.AutoMigrate(&customer{}, &product{}, &order{}, &note{}), nil)
	}
	expect(db.AutoMigrate(&locatedCustomer{}), nil)
	m := db.Migrator()
	tables, err := m.GetTables()
	slices.Sort(tables)
	expect([]any{tables, err}, "[[customers notes orders products] <nil>]")
	expect([]any{m.CurrentDatabase(), m.HasColumn("customers", "city"), m.HasIndex(&customer{}, "Name"), m.HasConstraint(&customer{}, "Orders")},
		"[shop true true true]")
}

func write(db *gorm.DB) {
	products := []product{{Title: "tea"}, {Title: "rice"}}
	expect(db.Create(&products).Error, nil)
	customers := make([]customer, 20)
	for i := range customers {
		customers[i] = customer{Name: fmt.Sprint("customer ", i+1), Orders: []order{{ProductID: products[i%2].ID, Total: i + 1}}}
	}
	expect(db.CreateInBatches(&customers, 8).Error, nil)
	for i, c := range customers {
		expect(c.ID, i+1)
	}

	var sixth customer
	expect(db.Preload("Orders").First(&sixth, 6).Error, nil)
	sixth.Name, sixth.Orders[0].Total = "six", 60
	expect(db.Session(&gorm.Session{FullSaveAssociations: true}).Save(&sixth).Error, nil)
	expect(db.Clauses(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"name"})}).
		Create([]customer{{ID: 7, Name: "seven"}, {ID: 21, Name: "new"}}).Error, nil)
	expect(db.Create(&note{CustomerID: 6, Body: []byte{0, 0xff, '\''}}).Error, nil)
	expect(db.Delete(&customer{}, []int{19, 20}).RowsAffected, 2)
	expect(db.Where("total BETWEEN ? AND ?", 19, 20).Delete(&order{}).RowsAffected, 2)
	expect(db.Create(&customer{ID: 7}).Error, gorm.ErrDuplicatedKey)
}

func transact(db *gorm.DB) {
	undo := errors.New("undo")
	expect(db.Transaction(func(tx *gorm.DB) error {
		var both []customer
		expect(tx.Clauses(clause.Locking{Strength: "UPDATE"}).Order("id").Find(&both, []int{1, 2}).Error, nil)
		expect(tx.Model(&both[0]).Update("balance", gorm.Expr("balance - ?", 30)).RowsAffected, 1)
		expect(tx.Model(&both[1]).Update("balance", gorm.Expr("balance + ?", 30)).RowsAffected, 1)
		expect(tx.Transaction(func(tx *gorm.DB) error {
			expect(tx.Where("total > 0").Delete(&order{}).RowsAffected, 18)
			return undo
		}), undo)
		return nil
	}), nil)
	expect(db.Transaction(func(tx *gorm.DB) error {
		expect(tx.Model(&customer{}).Where("id > 0").Update("balance", 0).RowsAffected, 19)
		return undo
	}), undo)
}

func read(db *gorm.DB) {
	var balances []int
	expect(db.Model(&customer{}).Order("id").Limit(3).Pluck("balance", &balances).Error, nil)
	expect(balances, "[70 130 100]")

	var top []order
	expect(db.Joins("Product").Order("total DESC").Offset(1).Limit(2).Find(&top).Error, nil)
	expect([]any{top[0].CustomerID, top[0].Product.Title, top[1].CustomerID, top[1].Product.Title}, "[18 rice 17 tea]")

	var sales []struct {
		Title string
		Sum   int
	}
	expect(db.Model(&order{}).Select("title, SUM(total) AS sum").Joins("JOIN products ON products.id = product_id").
		Group("title").Having("COUNT(*) > ?", 1).Order("sum").Scan(&sales).Error, nil)
	expect(sales, "[{tea 81} {rice 144}]")

	var noted customer
	expect(db.Joins("JOIN notes ON notes.customer_id = customers.id").Where("body = ?", []byte{0, 0xff, '\''}).First(&noted).Error, nil)
	expect(noted.Name, "six")
	expect(db.First(&customer{}, 20).Error, gorm.ErrRecordNotFound)
}

// expect compares values as they print.
func expect(got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		_ = log.Output(2, fmt.Sprintf("got %v, want %v", got, want)) // the exit status tells as well
		os.Exit(1)
	}
}
