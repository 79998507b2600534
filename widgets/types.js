// The shapes of what Python sends. This module holds only types.

/**
 * @typedef {[string, string, boolean, string]} Check its group, its condition, whether it passed, and its values
 *
 * @typedef {object} Step
 * @property {string} label
 * @property {string} sentence
 * @property {"yes" | "no" | "note" | "end" | ""} mark
 * @property {string | null} [group]
 * @property {string} [aside]
 * @property {string} [time]
 * @property {string} [heading]
 * @property {string} [override]
 * @property {string} [reversal]
 * @property {string} [file] of a dump folder
 * @property {boolean} [dim]
 * @property {string[]} [log]
 * @property {string[]} [subjects]
 * @property {Check[] | null} [checks] null, if they must be asked for
 * @property {[string, string[]][]} [changes]
 *
 * @typedef {{steps: Step[], start: number}} Listing
 * @typedef {{place: string, text: string}} Source
 * @typedef {{name: string, rect: number[], title: string, facts: string[][], words: string, source?: Source}} NodeInfo
 *
 * @typedef {object} Picture
 * @property {string} title
 * @property {string} body
 * @property {number} width
 * @property {number} height
 * @property {number} total
 * @property {string[]} focus
 * @property {NodeInfo[]} nodes
 *
 * @typedef {{pictures: Picture[]} & Record<string, any>} View
 * @typedef {{mode?: string, against?: number, around?: string, toggled?: string[], beside?: string}} Look
 * @typedef {{title: string, facts: string[][], mode: string, stitch: Record<string, string>}} AreaFacts
 * @typedef {{steps: Step[], areas: string[][], facts: Record<string, AreaFacts> | null}} PlanInfo
 * @typedef {Record<string, any>} Row a row of a DataFrame
 * @typedef {{progress?: string, error?: string, plans?: Row[], untimed?: string[], kernels?: {plan: string, rows: Row[]}[], painted?: Row[]}} Timings
 *
 * @typedef {object} Overview
 * @property {boolean} live whether Python is there to answer
 * @property {number} revision
 * @property {number} planned the last revision that was no mere edit
 * @property {string} name
 * @property {string[]} graphs
 * @property {string} notice
 * @property {string} planner
 * @property {string[]} planners
 * @property {string[]} own_planners
 * @property {Record<string, boolean>} flags
 * @property {string} summary
 * @property {string} failure of a planner of the user's, if it failed
 * @property {PlanInfo} plan
 * @property {[boolean, boolean]} history whether there is something to undo, and to redo
 * @property {string[]} devices
 * @property {string[]} tabs
 * @property {{tab: string, step: number, listing: Listing, view: View} | null} first
 *
 * @typedef {object} Model what anywidget gives, or an exported page's stand-in
 * @property {(name: string) => any} get
 * @property {(name: string, value: any) => void} set
 * @property {() => void} save_changes
 * @property {(message: any) => void} send
 * @property {(event: string, listener: (...args: any[]) => void) => void} on
 */

export {};
