<mycat:schema xmlns:mycat="http://io.mycat/">
  <schema name="shop" dataNode="dn1">
    <table name="orders" dataNode="dn1,dn2" rule="by-customer"/>
  </schema>
  <dataNode name="dn$1-2" dataHost="a" database="mycat_$0-1"/>
  <dataHost name="a"><writeHost host="a1" url="127.0.0.1:3307" user="app" password="app"/></dataHost>
</mycat:schema>
