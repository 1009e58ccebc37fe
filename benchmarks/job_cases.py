"""Everyday jobs for `design`: each has its options, and the minutes that it may take."""

FILM = "RO4003C:0.203mm"
IDEAL = {"process": "ideal", "max_theta": 0}

JOBS = {
    "radome": (
        3,
        {
            "passbands": "8.5-11.5GHz:1dB",
            "stopbands": ["6GHz:20dB", "15GHz:20dB"],
            "max_theta": 45,
            "layers": ["sheet", FILM, "foam:2-9mm", "sheet", FILM, "foam:2-9mm", FILM, "sheet"],
        },
    ),
    "filter": (
        1,
        {
            "passbands": "26.5-29.5GHz:1dB",
            "stopbands": "37-40GHz:20dB",
            "layers": ["sheet", "RT5880:0.508/0.787/1.575mm", "sheet"],
        },
    ),
    "wifi": (
        3,
        {
            "passbands": "880-960MHz:3dB",
            "stopbands": ["2.4-2.5GHz:20dB", "5.15-5.85GHz:20dB"],
            "max_theta": 30,
            "layers": ["sheet", "PET:0.125mm", "sheet"],
        },
    ),
    "glazing": (
        1,
        {
            "passbands": "0.7-3.8GHz:5dB",
            "layers": ["glass:4mm", "sheet:3ohm", "air:16mm", "glass:4mm"],
            "process": "thin-film",
            "min_feature": "25um",
            "min_fill": 0.9,
        },
    ),
    "absorber": (
        1,
        {"absorb": "5.2-18GHz:10dB", "layers": ["sheet:5-300ohm", "air:4mm", "ground"], **IDEAL},
    ),
    "absorber2": (
        3,
        {
            "absorb": "2.2-20GHz:10dB",
            "layers": ["sheet:10-600ohm", "air:6mm", "sheet:10-600ohm", "air:8mm", "ground"],
            **IDEAL,
        },
    ),
    "converter": (
        3,
        {
            "convert": "6-22.3GHz:0.457dB",
            "layers": ["RT5880:0.5-5mm", "sheet", "RT5880:0.127mm", "foam:1-7mm", "ground"],
            **IDEAL,
        },
    ),
    "polariser": (
        3,
        {
            "circular": "23-35GHz:3dB:0.5dB",
            "layers": ["sheet", "RT5880:0.5-2.5mm", "sheet", "RT5880:0.5-2.5mm", "sheet"],
            **IDEAL,
        },
    ),
    "amc": (1, {"phase": "5.725-5.875GHz:0+-90deg", "layers": ["sheet", "FR4:1.6mm", "ground"]}),
    "reflectarray": (
        1,
        {
            "states": "27.5-28.5GHz:4:25deg",
            "reflect": "27.5-28.5GHz:1dB",
            "layers": ["sheet", "RO4003C:0.813mm", "ground"],
        },
    ),
    "transmitarray": (
        5,
        {
            "states": "27.5-28.5GHz:4:25deg",
            "passbands": "27.5-28.5GHz:1dB",
            "layers": ["sheet", *["RT5880:1.575mm", "sheet"] * 3],
        },
    ),
    "selector": (
        20,
        {
            "passbands": "11.5-18.5GHz:0.36dB:RHCP",
            "reflect": "11.5-18.5GHz:0.26dB:LHCP",
            "layers": ["sheet", *["RT5880:0.127mm", "foam:1.5-6mm", "sheet"] * 4],
            **IDEAL,
        },
    ),
}
