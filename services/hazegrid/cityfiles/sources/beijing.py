"""Lists the positions of Beijing's monitors, which the public files of their readings lack.

The 35 municipal positions are those that KDD Cup 2018 listed. The US embassy's position is from the
World Air Quality Index Project.
"""

from hazegrid.domain.records import Station

# The id is the UCI data set's name for the station, or one like it. The name is the network's own.
MUNICIPAL = [
    Station(station_id=station_id, name=name, lat=lat, lon=lon)
    for station_id, name, lat, lon in (
        ("Aotizhongxin", "奥体中心", 39.982, 116.397),
        ("Badaling", "八达岭", 40.365, 115.988),
        ("Beibuxinqu", "北部新区", 40.090, 116.174),
        ("Changping", "昌平", 40.217, 116.230),
        ("Daxing", "大兴", 39.718, 116.404),
        ("Dingling", "定陵", 40.292, 116.220),
        ("Donggaocun", "东高村", 40.100, 117.120),
        ("Dongsi", "东四", 39.929, 116.417),
        ("Dongsihuan", "东四环", 39.939, 116.483),
        ("Fangshan", "房山", 39.742, 116.136),
        ("Fengtaihuayuan", "丰台花园", 39.863, 116.279),
        ("Guanyuan", "官园", 39.929, 116.339),
        ("Gucheng", "古城", 39.914, 116.184),
        ("Huairou", "怀柔", 40.328, 116.628),
        ("Liulihe", "琉璃河", 39.580, 116.000),
        ("Mentougou", "门头沟", 39.937, 116.106),
        ("Miyun", "密云", 40.370, 116.832),
        ("Miyunshuiku", "密云水库", 40.499, 116.911),
        ("Nansanhuan", "南三环", 39.856, 116.368),
        ("Nongzhanguan", "农展馆", 39.937, 116.461),
        ("Pinggu", "平谷", 40.143, 117.100),
        ("Qianmen", "前门", 39.899, 116.395),
        ("Shunyi", "顺义", 40.127, 116.655),
        ("Tiantan", "天坛", 39.886, 116.407),
        ("Tongzhou", "通州", 39.886, 116.663),
        ("Wanliu", "万柳", 39.987, 116.287),
        ("Wanshouxigong", "万寿西宫", 39.878, 116.352),
        ("Xizhimenbei", "西直门北", 39.954, 116.349),
        ("Yanqing", "延庆", 40.453, 115.972),
        ("Yizhuang", "亦庄", 39.795, 116.506),
        ("Yongdingmennei", "永定门内", 39.876, 116.394),
        ("Yongledian", "永乐店", 39.712, 116.783),
        ("Yufa", "榆垡", 39.520, 116.300),
        ("Yungang", "云岗", 39.824, 116.146),
        ("Zhiwuyuan", "植物园", 40.002, 116.207),
    )
]
EMBASSY = Station(station_id="Beijing", name="US Embassy", lat=39.955, lon=116.468)
